"""One shopper's dialog."""

from collections.abc import Iterable
from math import log
from typing import Any, Protocol

import numpy as np

from sizerun.assistant.belief import MOST_OPTIONS, Belief, Candidates, largest
from sizerun.assistant.index.products import Products
from sizerun.assistant.learning import Label, Learning, Lesson
from sizerun.assistant.policy import CLARIFY, CLARIFY_FEATURES, LEARN, LEARN_FEATURES, Action, DialogPolicy, Observation
from sizerun.assistant.questions import Answer, Question
from sizerun.assistant.search import TextSearch
from sizerun.errors import InputError
from sizerun.runtime.arrays import Flags, Floats

MOST_TURNS, MOST_STEPS, MOST_CHARACTERS = 20, 200, 1_000
STATE_VERSION = 1


class DialogHost(Protocol):
    """What a dialog needs of the assistant that it talks for."""

    products: Products
    learning: Learning
    search: TextSearch
    policy: DialogPolicy

    def teach(self, labels: list[Label]) -> None:
        """Take the `labels` that a shopper gave."""

    def implied(self, value: int) -> Flags:
        """The values that need not be asked about once a `value` is known."""


class Dialog:
    """Call `next_question` and `answer` by turns until there is no question, and then `best`."""

    def __init__(self, assistant: DialogHost, shopper: str, lessons: int, *, choices: bool = True) -> None:
        """
        Args:
            assistant: Knows the products, and takes what the dialog teaches.
            shopper: The name that the dialog's labels go under.
            lessons: How many questions it may put to learn from.
            choices: Whether it may put multiple choices, and not only yes or no.
        """
        self.assistant = assistant
        self.shopper = shopper
        self.lessons = lessons
        self.choices = choices
        self.vocabulary = assistant.products.vocabulary
        self.learning = assistant.learning
        self.belief = Belief(self.learning.chances, self.vocabulary)
        self.steps: list[dict[str, Any]] = []
        self.pending: Question | None = None
        self.clarified = self.learned = 0
        """The questions that were answered: about the product, and to learn from."""
        self._since_guess = 0
        self._ended = False
        self._said: dict[int, bool] = {}
        """For each value that the shopper spoke of, whether their product has it."""

    def next_question(self) -> Question | None:
        """The question to put, or None when it is time to show the `best`. A question to learn from comes last."""
        if self.pending is None and not self._ended:
            seen, candidates, lessons = self.observe()
            self.put(self.assistant.policy.act_and_learn(seen), candidates, lessons)
        return self.pending

    def answer(self, value: Answer) -> None:
        """Answer the pending question with a `value`, of the kind that `Question` describes.

        Any text will do too, and what is not an answer is read as more of the query.
        """
        question = self.pending
        if question is None:
            raise InputError("No question is waiting for an answer. Call next_question first")
        more = ""
        if isinstance(value, str):
            value, more = question.understand(_checked(value))
        if not isinstance(value, str | None):
            if value not in (True, False) or (value and question.options):
                raise InputError(f"Answer with {'one of the options' if question.options else 'True'}, False or None")
            value = bool(value)
        self.pending = None
        self._take({"question": dict(vars(question)), "answer": value})
        if question.kind not in ("label", "example"):
            if more:
                self.say(more)
        elif value is not None:
            shown = [question.style] if question.style else question.options
            styles = [value] if isinstance(value, str) else shown
            about = self.vocabulary.find(question.attribute, question.value or "")
            self._teach([(style, about, bool(value)) for style in styles])

    def say(self, text: str) -> None:
        """Take more `text` about the product."""
        self.pending = None
        self._take({"text": _checked(text)})

    def best(self, k: int = 5) -> list[str]:
        """The `k` likeliest styles, without those that were rejected."""
        rows = largest(self.belief.product, int(np.clip(k, 0, len(self.belief.product))), 0.0)
        return [self.assistant.products.styles[row] for row in rows]

    def reject(self, *styles: str) -> None:
        """The shopper wants none of these `styles`, and the dialog goes on. By default it is the best one."""
        self.pending = None
        self._take({"rejected": [self._known(style) for style in styles or self.best(1)]})

    def exclude(self, styles: Iterable[str]) -> None:
        """Offer none of these `styles`, such as those that are sold out. This is no part of the `state`."""
        self.belief.product[[self.learning.row[one] for one in styles if one in self.learning.row]] = 0
        self.belief.weigh(np.ones(1))

    def accept(self, style: str) -> None:
        """The shopper has found their `style`. If the dialog may learn, their answers become labels of it."""
        self.pending = None
        self._take({"accepted": self._known(style)})
        self.report(success=True)
        if self.lessons:
            self._teach([(style, value, holds) for value, holds in self._said.items()])

    def state(self) -> dict[str, Any]:
        """What `Assistant.resume` needs, as plain JSON values."""
        pending = self.pending and dict(vars(self.pending))
        return {
            "version": STATE_VERSION,
            "shopper": self.shopper,
            "lessons": self.lessons,
            "steps": list(self.steps),
            "pending": pending,
        }

    def replay(self, state: dict[str, Any]) -> None:
        """Take all the steps of a stored `state` again. They teach nothing a second time."""
        for step in state["steps"]:
            self._take(step)
        self.pending = state["pending"] and _question(state["pending"])

    def observe(self) -> tuple[Observation, Candidates | None, list[Lesson]]:
        """What a policy sees, and the questions that its action can stand for."""
        learning = self.learning
        room = self.clarified + self.learned < MOST_TURNS
        candidates = self.belief.candidates(self.choices) if room and self.belief.product.any() else None
        lessons = learning.lessons() if room and self.learned < self.lessons else []
        labels = np.log1p(self.assistant.products.positives + learning.asked) / 5
        clarify = np.zeros((0, CLARIFY_FEATURES))
        if candidates:
            offered = candidates.options >= 0
            count = offered.sum(axis=1)
            labelled = (labels[candidates.options] * offered).sum(axis=1) / count
            clarify = np.column_stack(
                [candidates.gain, 5 * candidates.lift, candidates.entropy, count / MOST_OPTIONS, labelled]
            )
        most_uses = max(learning.uses.max(initial=0), 1)
        learn = np.zeros((len(lessons), LEARN_FEATURES))
        for at, (value, rows, margin) in enumerate(lessons):
            uses = learning.uses[value]
            learn[at] = margin, len(rows) > 1, labels[value], uses / most_uses, learning.successes[value] / max(uses, 1)
        state = np.array([*_summary(self.belief.product), self._since_guess / 10, self.learned / 10])
        return Observation(state, clarify, learn), candidates, lessons

    def put(self, action: Action, candidates: Candidates | None, lessons: list[Lesson]) -> None:
        """Make pending the question that an `action` picks among the `candidates` and `lessons` from `observe`."""
        attribute, name = self.vocabulary.attribute, self.vocabulary.value
        if action.decision == CLARIFY and candidates:
            options = [value for value in candidates.options[action.clarify].tolist() if value >= 0]
            if len(options) > 1:
                self.pending = Question("choose", attribute[options[0]], options=tuple(name[one] for one in options))
            else:
                self.pending = Question("confirm", attribute[options[0]], name[options[0]])
        elif action.decision == LEARN:
            value, rows, _ = lessons[action.learn]
            styles = tuple(self.assistant.products.styles[row] for row in rows)
            self.learning.note(value, rows[:1])
            if len(rows) > 1:
                self.pending = Question("example", attribute[value], name[value], styles)
            else:
                self.pending = Question("label", attribute[value], name[value], style=styles[0])

    def report(self, *, success: bool) -> None:
        """Count the dialog, and whether it was a `success`, for the values that it asked about."""
        self.learning.uses[list(self._said)] += 1
        self.learning.successes[list(self._said)] += success

    def _take(self, step: dict[str, Any]) -> None:
        if len(self.steps) >= MOST_STEPS:
            raise InputError(f"A dialog may have {MOST_STEPS} steps. Start a new one")
        self.steps.append(step)
        if "text" in step:
            reading = self.assistant.search.read(step["text"])
            self.belief.weigh(np.exp((reading.log_likelihood - reading.log_likelihood.max()).clip(-60)))
            for evidence in reading.evidence:
                self.belief.observe(*evidence)
            for value in reading.told:
                self._settle(value)
            self.belief.open[reading.denied] = False
        elif "rejected" in step:
            self.exclude(step["rejected"])
            self._since_guess = 0
        elif "accepted" in step:
            self._ended = True
        elif step["question"]["kind"] in ("label", "example"):
            self.learned += 1
        else:
            self._clarify(_question(step["question"]), step["answer"])

    def _clarify(self, question: Question, answer: Answer) -> None:
        self.clarified += 1
        self._since_guess += 1
        names = question.options or [question.value or ""]
        found = {name: self.vocabulary.find(question.attribute, name) for name in names}
        options = [value for value in found.values() if value is not None]
        if not options:
            return  # the index has changed since the question was put
        if answer is None:
            self.belief.open[self.vocabulary.siblings(options[0])] = False
            return
        self.belief.open[options] = False
        chosen = options[0] if answer else None
        if isinstance(answer, str):
            chosen = found.get(answer)
        self.belief.answer(options, chosen)
        if chosen is None:
            self._said |= dict.fromkeys(options, False)
        else:
            self._said[chosen] = True
            self._settle(chosen)

    def _settle(self, value: int) -> None:
        """Never ask what has been told, or follows from it."""
        self.belief.open[self.vocabulary.siblings(value)] = False
        self.belief.open &= ~self.assistant.implied(value)

    def _teach(self, facts: list[tuple[str, int | None, bool]]) -> None:
        rows = self.learning.row
        self.assistant.teach(
            [
                self.learning.label(rows[style], value, holds, self.shopper)
                for style, value, holds in facts
                if value is not None and style in rows
            ]
        )

    def _known(self, style: str) -> str:
        if style not in self.learning.row:
            raise InputError(f'"{str(style)[:60]}" is not a style of this index')
        return style


def _question(fields: dict[str, Any]) -> Question:
    return Question(fields["kind"], fields["attribute"], fields["value"], tuple(fields["options"]), fields["style"])


def _checked(text: str) -> str:
    if not isinstance(text, str) or len(text) > MOST_CHARACTERS:
        raise InputError(f"A shopper's words must be text of at most {MOST_CHARACTERS:,} characters")
    return text


def _summary(belief: Floats) -> tuple[float, float, float, float]:
    """The top chance, its lead, the chance of the top five, and a fifth of the collision entropy."""
    top = [*belief[largest(belief, 5, 0.0)].tolist(), 0, 0]
    return top[0], top[0] - top[1], sum(top), -log(np.einsum("i,i", belief, belief) + 1e-12) / 5
