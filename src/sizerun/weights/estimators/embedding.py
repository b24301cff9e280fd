"""Features of any kind as standardised numbers, and what a basis needs from those."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.decomposition import TruncatedSVD
from sklearn.linear_model import LogisticRegression
from sklearn.utils import _safe_indexing

from sizerun.runtime.arrays import Floats, Ints
from sizerun.weights.grouping import numbered

MOST_SAMPLED = 20_000

_MOST_FEATURES, _MOST_VALUES = 128, 40


def indicators(labels: Ints, most: int) -> Floats:
    """A column for each of the commonest of some numbered `labels`, up to `most`."""
    counts = np.bincount(labels)
    return np.asarray(labels[:, None] == np.sort(np.argsort(-counts, kind="stable")[:most]), np.float32)


def columns_of(table: Any) -> Iterator[tuple[str, Any]]:
    """The name and the values of each column of a `table`: a frame, an array or a list. A sparse matrix gives none."""
    if hasattr(table, "columns"):
        for at, name in enumerate(table.columns):
            yield str(name), np.asarray(_safe_indexing(table, at, axis=1))
    elif not sparse.issparse(table):
        cells = np.asarray(table, object if isinstance(table, list) else None).reshape(len(table), -1)
        yield from ((f"column {at}", column) for at, column in enumerate(cells.T))


def embed(parts: list[Any], random: np.random.Generator) -> list[Floats]:
    """Some `parts` with the same columns, as at most 128 standardised numbers a row.

    They are arrays, sparse matrices or frames. Wider ones are reduced by an SVD of rows that are picked at `random`.
    """
    if sparse.issparse(parts[0]):
        table = sparse.vstack(parts, format="csr", dtype=np.float32)
        table.data = np.nan_to_num(table.data, posinf=0, neginf=0)
    elif all(isinstance(part, np.ndarray) and part.ndim == 2 and part.dtype.kind in "biuf" for part in parts):
        table = _standard(np.vstack(parts))
    else:
        columns = zip(*([column for _, column in columns_of(part)] for part in parts), strict=True)
        table = np.hstack([_numbers(np.concatenate(column)) for column in columns])
    if table.shape[1] > _MOST_FEATURES:
        sample = table[random.permutation(table.shape[0])[:MOST_SAMPLED]]
        reduction = TruncatedSVD(min(_MOST_FEATURES, sample.shape[0]), n_iter=2, random_state=0).fit(sample)
        table = _standard(reduction.transform(table))
    elif sparse.issparse(table):
        table = _standard(table.toarray())
    return np.split(table, np.cumsum([one.shape[0] if sparse.issparse(one) else len(one) for one in parts])[:-1])


def log_ratio(train: Floats, validation: Floats, random: np.random.Generator) -> Floats:
    """The log of how much commoner the like of each `train` row is among the `validation` rows.

    This importance ratio comes from a logistic regression on `random` samples of both.
    """
    samples = [part[random.permutation(len(part))[: MOST_SAMPLED // 4]] for part in (train, validation)]
    side = np.repeat([0, 1], [len(one) for one in samples])
    model = LogisticRegression(C=0.01, class_weight="balanced", tol=1e-3).fit(np.vstack(samples), side)
    return np.asarray(model.decision_function(train).clip(-4, 4))


def components(features: Floats, count: int) -> Floats:
    """The leading `count` principal components of some `features`, each with a standard deviation of a half."""
    sample = features[:: len(features) // MOST_SAMPLED + 1]
    return np.asarray(_standard(features @ np.linalg.eigh(sample.T @ sample)[1][:, -count:]).clip(-3, 3) / 2)


def influence(train: Floats, validation: Floats, residual: Floats, curvature: Floats, columns: Floats) -> Floats:
    """How the outputs of a model that is linear in some features would move, as the log weights follow each column.

    For each output:  validation . H^-1 . sum_i x_i residual_i columns_i,  where H = sum_i curvature_i x_i x_i'.
    The result is (columns, validation rows, outputs).

    Args:
        train: (examples, features): x.
        validation: (validation rows, features).
        residual: (examples, outputs): minus the slope of the loss in the outputs.
        curvature: (examples, outputs): its second derivative.
        columns: (examples, columns): the basis.
    """
    centred = (columns - columns.mean(axis=0)).astype(np.float32)
    moves = []
    for pull, bend in zip(residual.T.astype(np.float32), curvature.T.astype(np.float32), strict=True):
        hessian = (train.T * bend) @ train
        hessian += (5 * bend.mean() + 1e-4 * bend.sum() + 1e-6) * np.eye(len(hessian), dtype=np.float32)
        moves.append((validation @ np.linalg.solve(hessian, train.T @ (centred * pull[:, None]))).T)
    return np.stack(moves, axis=2)


def _numbers(column: Any) -> Floats:
    try:
        return _standard(column.astype(float)[:, None])
    except (TypeError, ValueError):
        return _standard(indicators(numbered(column), _MOST_VALUES))


def _standard(table: Floats) -> Floats:
    """A cell that is not a finite number takes its column's mean."""
    known = np.isfinite(table)
    table = table if known.all() else np.where(known, table, 0)
    centred = (table - table.sum(axis=0) / np.maximum(known.sum(axis=0), 1)) * known
    spread = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(centred))
    return np.asarray((centred / np.where(spread > 0, spread, 1)).astype(np.float32))
