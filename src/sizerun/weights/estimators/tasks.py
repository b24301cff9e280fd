"""What differs between classes, numbers and rankings. A model's `outputs` are smooth, and have a column or several."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy.special import softmax
from scipy.stats import rankdata

from sizerun.errors import InputError
from sizerun.runtime.arrays import Floats, Ints
from sizerun.weights.estimators.embedding import indicators
from sizerun.weights.estimators.pairwise import sample_pairs
from sizerun.weights.grouping import numbered

_MOST_CLASSES, _MOST_NAMED = 40, 5
_FLOOR = 1e-3  # added to a probability before its log is taken


class Task(ABC):
    """One kind of learning problem, as the search sees it."""

    loss_name: str
    width = 1
    """The number of outputs."""

    def __init__(self, y: Any, response_method: str) -> None:
        """`y` has the training labels, and `response_method` names the model's method that the metric wants."""
        self.response_method = response_method

    @abstractmethod
    def outputs(self, model: Any, x: Any) -> Floats:
        """(rows, outputs): what a `model` says of the rows `x`, as numbers that are smooth in the weights."""

    @abstractmethod
    def response(self, outputs: Floats, method: str, positive: Any) -> Any:
        """What a metric gets as `y_pred`, from some `outputs`: by a `method`, with scores for a `positive` class."""

    @abstractmethod
    def loss(self, y: Any, outputs: Floats, queries: Ints) -> float:
        """The usual loss of some `outputs`, against the labels `y` of rows in some `queries`."""

    @abstractmethod
    def label_columns(self, y: Any) -> Floats:
        """What the weights may know of each label in `y`, as columns."""

    @abstractmethod
    def kinds(self, y: Any) -> Any:
        """The labels `y`, sorted into a few named kinds."""

    @abstractmethod
    def gradient(self, y: Any, outputs: Floats, queries: Ints) -> tuple[Floats, Floats]:
        """The residual and the curvature of a usual loss in each of the `outputs`, for labels `y` in some `queries`."""

    def comparable(self, features: Floats, queries: Ints) -> Floats:
        """The `features` of rows in some `queries`, as far as they bear on the loss."""
        return features

    def _method(self, model: Any) -> Any:
        if not hasattr(model, self.response_method):
            raise InputError(f'{type(model).__name__} has no "{self.response_method}". Choose another response_method')
        return getattr(model, self.response_method)


class Classes(Task):
    """Classification. The outputs are a logit for each class."""

    loss_name = "error rate"

    def __init__(self, y: Any, response_method: str) -> None:
        """The classes are those in `y`. `response_method` is as in `Task`."""
        super().__init__(y, response_method)
        self.classes = np.unique(y)
        self.width = len(self.classes)

    def outputs(self, model: Any, x: Any) -> Floats:
        """A `model`'s logits for the rows `x`. Where the metric wants labels, the highest is the model's own choice."""
        if self.response_method != "predict":
            found = np.asarray(self._method(model)(x), float)
            return _logits(np.log(found + _FLOOR) if self.response_method == "predict_proba" else found)
        chosen = np.searchsorted(self.classes, np.ravel(model.predict(x)))
        if hasattr(model, "predict_proba"):
            logits = np.log(np.asarray(model.predict_proba(x), float) + _FLOOR)
        elif hasattr(model, "decision_function"):
            logits = _logits(model.decision_function(x))
        else:
            logits = np.zeros((0, 0))
        if logits.shape != (len(chosen), len(self.classes)):
            logits = 2.0 * np.eye(len(self.classes))[chosen]
        logits[np.arange(len(chosen)), chosen] = logits.max(axis=1) + 1e-6  # a model may have a threshold of its own
        return np.asarray(logits)

    def response(self, outputs: Floats, method: str, positive: Any) -> Any:
        """Labels, probabilities or scores from some `outputs`, as a `method` would give them.

        Of two classes, a `positive` one comes last.
        """
        if method == "predict":
            return self.classes[_best(outputs)]
        if self.width == 2 and positive is not None and positive == self.classes[0]:
            outputs = outputs[:, ::-1]
        if method == "predict_proba":
            odds = np.maximum(np.exp(outputs.clip(max=50)) - _FLOOR, 1e-15)
            return (odds / odds.sum(axis=1, keepdims=True)).round(14)
        return outputs[:, 1] - outputs[:, 0] if outputs.shape[1] == 2 else outputs

    def loss(self, y: Any, outputs: Floats, queries: Ints) -> float:
        """The share of the labels `y` whose class is not the highest of their `outputs`. It ignores the `queries`."""
        return float((self.classes[_best(outputs)] != y).mean())

    def label_columns(self, y: Any) -> Floats:
        """An indicator for each of the commonest classes in `y`."""
        return indicators(numbered(y), _MOST_CLASSES)

    def kinds(self, y: Any) -> Any:
        """The labels `y` themselves."""
        return y

    def gradient(self, y: Any, outputs: Floats, queries: Ints) -> tuple[Floats, Floats]:
        """Of the cross-entropy of the `outputs` against the labels `y`. It ignores the `queries`."""
        chances = softmax(outputs, axis=1)
        return (y[:, None] == self.classes) - chances, 2 * chances * (1 - chances)


class Numbers(Task):
    """Regression. The one output is the prediction."""

    loss_name = "root mean squared error"

    def __init__(self, y: Any, response_method: str) -> None:
        """The kinds of label are the values of `y` if they are few, or else its quartiles. `response_method` is as in
        `Task`."""
        super().__init__(y, response_method)
        self.edges = np.unique(y)
        self.names = [f"{value:.6g}" for value in self.edges[:_MOST_NAMED]]
        if len(self.edges) > _MOST_NAMED:
            self.edges = np.unique(np.quantile(y, [0.25, 0.5, 0.75], method="lower"))
            self.names = [f"up to {edge:.4g}" for edge in self.edges]

    def outputs(self, model: Any, x: Any) -> Floats:
        """A `model`'s predictions for the rows `x`, as one column."""
        return np.asarray(self._method(model)(x), float).reshape(-1, 1)

    def response(self, outputs: Floats, method: str, positive: Any) -> Any:
        """The one column of the `outputs`, whatever the `method` and the `positive` class."""
        return outputs[:, 0]

    def loss(self, y: Any, outputs: Floats, queries: Ints) -> float:
        """The root mean squared error of the `outputs` against the labels `y`. It ignores the `queries`."""
        return float(np.sqrt(((y - outputs[:, 0]) ** 2).mean()))

    def label_columns(self, y: Any) -> Floats:
        """Whether each label in `y` is low, middle or high. The three shade into one another."""
        rank = rankdata(y) / len(y)
        return np.stack([np.interp(rank, [0, 0.5, 1], peak) for peak in np.eye(3)], axis=1).astype(np.float32)

    def kinds(self, y: Any) -> Any:
        """The name of the value, or of the quartile, of each label in `y`."""
        return np.array([*self.names, f"above {self.edges[-1]:.4g}"])[np.searchsorted(self.edges, y)]

    def gradient(self, y: Any, outputs: Floats, queries: Ints) -> tuple[Floats, Floats]:
        """Of the squared error of the `outputs` against the labels `y`. It ignores the `queries`."""
        return y[:, None] - outputs, np.ones_like(outputs)


class Rankings(Numbers):
    """Ranking within queries. The one output is the score."""

    loss_name = "share of pairs out of order"

    def outputs(self, model: Any, x: Any) -> Floats:
        """A `model`'s scores for the rows `x`, as one column. Of several, it is the last."""
        scores = np.asarray(self._method(model)(x), float)
        return scores.reshape(len(scores), -1)[:, -1:]

    def loss(self, y: Any, outputs: Floats, queries: Ints) -> float:
        """The share of pairs within the `queries` that the `outputs` put in another order than the labels `y` do."""
        better, worse = sample_pairs(y, numbered(queries), np.random.default_rng(0))
        return float((1 - np.sign(outputs[better] - outputs[worse])).mean() / 2) if len(better) else np.nan

    def gradient(self, y: Any, outputs: Floats, queries: Ints) -> tuple[Floats, Floats]:
        """Of the squared error within each of the `queries`, with the `outputs` put on the scale of the labels `y`."""
        label, score = self.comparable(np.column_stack([y, outputs]), queries).T
        scale = max(label @ score / (score @ score + 1e-12), 1e-3)
        return (label / scale - score)[:, None], np.ones_like(outputs)

    def comparable(self, features: Floats, queries: Ints) -> Floats:
        """The `features` less their means within the `queries`, since only differences there change a ranking."""
        return features - query_means(features, queries)


def query_means(table: Floats, queries: Ints) -> Floats:
    """For each row of a `table`, the mean of the rows that share its label in `queries`."""
    query = numbered(queries)
    means = np.stack([np.bincount(query, column) / np.bincount(query) for column in table.T], axis=1)
    return means.astype(table.dtype)[query]


def _logits(scores: Floats) -> Floats:
    return np.array(scores if scores.ndim == 2 else np.column_stack([-scores / 2, scores / 2]), float)


def _best(outputs: Floats) -> Ints:
    """The column of each row's highest output. Two are compared directly, as numpy is slow along a short axis."""
    return (outputs[:, 1] > outputs[:, 0]).view(np.int8) if outputs.shape[1] == 2 else outputs.argmax(axis=1)
