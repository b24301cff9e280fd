"""A dialog in the terminal."""

from contextlib import suppress

import typer

from sizerun.assistant import Assistant, Dialog, Question
from sizerun.cli.terminal import say

_SHOWN = 3


def converse(assistant: Assistant, text: str | None, learn: bool) -> None:
    """Let an `assistant` talk until the shopper has found their product, or leaves.

    It starts from a `text`, or asks for one, and may put a question to `learn` from.
    """
    products = assistant.products
    names = {
        style: f"{title} ({style})" if title else style
        for style, title in zip(products.styles, products.titles, strict=True)
    }
    with suppress(EOFError):
        dialog = assistant.start(_typed("What are you looking for?") if text is None else text, learn)
        say("Answer with a number or in words. Press Enter if you don't know.")
        while True:
            while question := dialog.next_question():
                _ask(dialog, question, names)
            if not (best := dialog.best(_SHOWN)):
                say("That is all there is.")
                return
            say("Is it one of these?", bold=True)
            reply = _picked([names[style] for style in best], best, 'A number, "no", more words, or Enter to leave')
            if reply in best:
                dialog.accept(reply)
                say(f"Found: {names[reply]}", bold=True)
            if reply in (*best, ""):
                return
            dialog.reject(*best)
            dialog.say(Question("confirm", "").understand(reply)[1])


def _ask(dialog: Dialog, question: Question, names: dict[str, str]) -> None:
    say(question.text + (f" {names[question.style]}" if question.style else ""), bold=True)
    shown = [names[one] if question.kind == "example" else one for one in question.options]
    dialog.answer(_picked(shown, list(question.options), 'Or "none"' if shown else "Yes or no"))


def _picked(shown: list[str], options: list[str], prompt: str) -> str:
    for number, text in enumerate(shown, 1):
        say(f"  {number}. {text}")
    reply = _typed(prompt)
    return {str(number): option for number, option in enumerate(options, 1)}.get(reply, reply)


def _typed(prompt: str) -> str:
    typer.echo(f"{prompt} > ", nl=False)
    return input().strip()[:500]
