"""Simulated shoppers, who know the labels of the product that they want, and who err, shrug and leave."""

from dataclasses import dataclass

import numpy as np

from sizerun.assistant.dialog import Dialog
from sizerun.assistant.model import Assistant
from sizerun.assistant.questions import Answer, Question
from sizerun.settings.assistant import Manners

Truth = dict[str, dict[str, set[str]]]
"""Each style's values, by attribute."""


@dataclass(frozen=True)
class Shoppers:
    """One shopper for each style that can be wanted."""

    truth: Truth
    queries: dict[str, str]
    """What is typed for each style that can be wanted."""
    manners: Manners

    def answer(self, wanted: str, question: Question, random: np.random.Generator) -> Answer:
        """What the shopper who has `wanted` a style says to a `question`. They err and shrug at `random`."""

        def has(style: str | None, value: str | None) -> bool:
            return value in self.truth.get(style or "", {}).get(question.attribute, ())

        about = question.options if question.kind == "example" else [question.style or wanted]
        shrug, slip, pick = random.random(3)
        if shrug < self.manners.shrug or not any(question.attribute in self.truth.get(one, {}) for one in about):
            return None
        if not question.options:
            return bool(has(about[0], question.value) != (slip < self.manners.wrong))
        fitting = (
            one for one in question.options if (has(one, question.value) if question.value else has(wanted, one))
        )
        true: Answer = next(fitting, False)
        possible: list[Answer] = [*question.options, False]
        others = [one for one in possible if one != true]
        return others[int(pick * len(others))] if slip < self.manners.wrong else true

    def visit(self, assistant: Assistant, wanted: str, random: np.random.Generator, learn: bool = False) -> Dialog:
        """A whole dialog with an `assistant`, which may `learn`, about a `wanted` style.

        The shopper errs and shrugs at `random`, and stays to the end.
        """
        dialog = assistant.start(self.queries[wanted], learn)
        while question := dialog.next_question():
            dialog.answer(self.answer(wanted, question, random))
        return dialog


def half_of(title: str, random: np.random.Generator) -> str:
    """A query: a `random` half of the words of a `title`, rounded down, in their order."""
    words = title.split()
    return " ".join(words[at] for at in np.sort(random.permutation(len(words))[: max(len(words) // 2, 1)]))
