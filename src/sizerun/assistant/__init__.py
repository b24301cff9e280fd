"""The shop assistant: it finds a shopper's product by asking, and learns new attributes as it goes."""

from sizerun.assistant.dialog import Dialog
from sizerun.assistant.model import Assistant
from sizerun.assistant.questions import Question

__all__ = ["Assistant", "Dialog", "Question"]
