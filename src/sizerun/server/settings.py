"""The tasks' settings as the server offers them: as fields of a request, and in the words of the workbench."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from operator import or_
from types import UnionType
from typing import Annotated, Any, Literal, TypeVar, cast, get_args, get_origin

from pydantic import BaseModel, Field, create_model

from sizerun.messages import Setting, in_plain_words
from sizerun.notes import Note
from sizerun.server.records import Closed, Name, Text
from sizerun.settings.fields import Declared
from sizerun.settings.reading import OF_ALL_FILES, OF_ONE_FILE, ReadOptions

Model = TypeVar("Model", bound=type[BaseModel])
FieldDefinition = tuple[Any, Any]
"""A type and a `Field`, as pydantic's `create_model` takes them."""

FileKind = Literal["sales", "stock", "catalog", "stores", "plan", "packs", "orders", "returns", "size_chart"]
"""The tables that can be uploaded. Each has the name of the argument by which a task takes it."""

FILE_OPTIONS = [one for one in ReadOptions.declared() if one.name in OF_ONE_FILE]
"""The options for reading that each upload has for itself."""
JOB_OPTIONS = [one for one in ReadOptions.declared() if one.name in OF_ALL_FILES]
"""The options for reading that hold for all the files of a job."""

_MOST_ITEMS = 500  # in a list
_MOST_ROLES = 50


def in_workbench(setting: Setting) -> str:
    """A `setting` by its place in the workbench: a file's Columns dialog, an upload's slot, or a job's field.

    >>> print(in_workbench(Setting("columns", {"units": "HEADER"})), in_workbench(Setting("date_order", "dmy")))
    "units" under Columns "date order dmy" under Columns
    >>> print(in_workbench(Setting("catalog")), in_workbench(Setting("top_up")))
    "Catalog" upload "top up"
    """
    name, value = setting
    if name in get_args(FileKind):
        return f'"{name.capitalize()}" upload'
    if name == "columns":
        roles = (role.replace("_", " ") for role in value) if isinstance(value, Mapping) else ()
        return "".join(f'"{role}" under ' for role in roles) + "Columns"
    if name in OF_ONE_FILE:
        return f"{in_plain_words(setting)} under Columns"
    return in_plain_words(setting)


def for_workbench(notes: Iterable[Note]) -> list[Note]:
    """Some `notes` with their settings worded `in_workbench`, wherever they are shown or stored from now on."""
    return [Note(note.worded(in_workbench), warning=note.warning) for note in notes]


def with_fields(fields: Iterable[tuple[str, FieldDefinition]]) -> Callable[[Model], Model]:
    """Give the model of a request some further `fields`, each with its name."""
    definitions: dict[str, Any] = dict(fields)

    def extend(model: Model) -> Model:
        about: dict[str, Any] = {"__base__": model, "__doc__": model.__doc__, "__module__": model.__module__}
        return cast(Model, create_model(model.__name__, **about, **definitions))

    return extend


def job_field(declared: Declared) -> tuple[str, FieldDefinition]:
    """The field of a job for a `declared` setting. One that can be parsed may also be sent as text."""
    name, kind, default, about = declared
    kinds = [_bounded(one) for one in (get_args(kind) if isinstance(kind, UnionType) else [kind])]
    if about.parse:
        kinds.append(Text)
    least, most = about.within or (None, None)
    default = [] if default == () else default
    field = Field(default, title=_title(name), description=about.meaning, ge=least, le=most)
    return name, (reduce(or_, kinds), field)


def file_field(declared: Declared) -> tuple[str, FieldDefinition]:
    """The field of an upload for a `declared` option. One file has one sheet, and one header for each role."""
    name, kind, _, about = declared
    if get_origin(kind) is Mapping:
        headers: Any = Field(
            {}, max_length=_MOST_ROLES, description="The header that has each role, or null if none has."
        )
        return name, (dict[Name, Name | None], headers)
    is_text = kind in (str | None, Sequence[str])
    return name, (Name | None if is_text else kind, Field(None, title=_title(name), description=about.meaning))


def _bounded(kind: Any) -> Any:
    """The same type, with limits on the length of text and of lists."""
    if kind == Sequence[str]:
        return Annotated[list[Name], Field(max_length=_MOST_ITEMS)]
    return Name if kind is str else kind


def _title(name: str) -> str:
    return name.replace("_", " ").capitalize()


@with_fields(map(file_field, FILE_OPTIONS))
class Reading(Closed):
    """How to read one file. What is left out is found from the file."""
