"""A setting is declared once. The Python keyword, the command's option and the HTTP field follow from that."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from functools import wraps
from inspect import Parameter, cleandoc, signature
from typing import Any, Literal, NamedTuple, ParamSpec, Self, TypeVar, get_args, get_origin

from sizerun.errors import InputError
from sizerun.messages import Setting, nearest_names

Given = ParamSpec("Given")
Result = TypeVar("Result")


class About(NamedTuple):
    """What every interface knows of a setting, besides its name, type and default."""

    meaning: str
    topic: str | None = None
    """The heading that it stands under."""
    within: tuple[float, float] | None = None
    """Its least and its greatest value."""
    form: str | None = None
    """How its value is typed, such as `MIN-MAX`."""
    parse: Callable[[Any], Any] | None = None
    """Gives its value from text, or from any other form that it may come in."""
    repeatable: bool = False
    """Whether its text comes as several items."""


class Declared(NamedTuple):
    """One setting of a task."""

    name: str
    type: Any
    default: Any
    about: About


def setting(default: Any, meaning: str, **about: Any) -> Any:
    """Declare a field of some `Settings`, with its `default`, its `meaning`, and what else is known `about` it."""
    return field(default=default, metadata={"about": About(meaning, **about)})


@dataclass(frozen=True)
class Settings:
    """The base of each task's settings, which are checked as they are made."""

    def __post_init__(self) -> None:
        for name, kind, _, about in self.declared():
            value = getattr(self, name)
            if value is not None:
                object.__setattr__(
                    self, name, _checked(name, about.parse(value) if about.parse else value, kind, about)
                )

    @classmethod
    def declared(cls) -> Iterator[Declared]:
        """Each of the task's settings, in order."""
        return (Declared(one.name, one.type, one.default, one.metadata["about"]) for one in fields(cls))

    @classmethod
    def among(cls, keywords: Mapping[str, Any]) -> Self:
        """The settings that some `keywords` give. The others belong to other settings."""
        return cls(**{one.name: keywords[one.name] for one in fields(cls) if one.name in keywords})


def takes(*kinds: type[Settings]) -> Callable[[Callable[Given, Result]], Callable[Given, Result]]:
    """Make the `**keywords` of a function those of some `kinds` of settings, in its signature and in its help.

    With or without any, a mistyped keyword gets the nearest one suggested.
    """

    def decorate(function: Callable[Given, Result]) -> Callable[Given, Result]:
        own = signature(function)
        parameters = {name: one for name, one in own.parameters.items() if one.kind != Parameter.VAR_KEYWORD}
        added = [one for kind in kinds for one in kind.declared() if one.name not in parameters]
        for name, kind, default, _ in added:
            parameters[name] = Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=kind)

        @wraps(function)
        def call(*arguments: Given.args, **keywords: Given.kwargs) -> Result:
            if unknown := keywords.keys() - parameters.keys():
                guess = "".join(f". Did you mean {one}?" for one in nearest_names(min(unknown), parameters)[:1])
                raise TypeError(f"{function.__name__}() has no keyword {min(unknown)}{guess}")
            return function(*arguments, **keywords)

        meanings = "".join(f"\n    {one.name}: {one.about.meaning}" for one in added)
        if added:
            call.__doc__ = f"{cleandoc(function.__doc__ or '')}\n\nKeyword Args:{meanings}"
        call.__signature__ = own.replace(parameters=list(parameters.values()))  # type: ignore[attr-defined]
        return call

    return decorate


def _checked(name: str, value: Any, kind: Any, about: About) -> Any:
    choices = [choice for one in (kind, *get_args(kind)) if get_origin(one) is Literal for choice in get_args(one)]
    if choices and value not in choices:
        quoted = ", ".join(f'"{choice}"' for choice in choices)
        raise InputError(Setting(name), f' must be one of {quoted}, not "{value}"')
    if about.within and not about.within[0] <= value <= about.within[1]:
        raise InputError(Setting(name), f" must be from {about.within[0]:,} to {about.within[1]:,}, not {value:,}")
    return value
