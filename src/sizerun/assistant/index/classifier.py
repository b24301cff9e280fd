"""The attribute classifier: for each facet a softmax that starts from the values' names, and is corrected by labels.

    logits = trust * how well the name fits + weights . features + bias

Photos and titles each have one, since a product may lack either, and their logits are added.
Arrays are (values, products).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp

from sizerun.assistant.index.encoder import Encoder
from sizerun.assistant.index.products import Products, Vocabulary
from sizerun.runtime.arrays import Flags, Floats, offsets

_PROMPT = "a product photo. {attribute}: {name}."
_PHOTO_NAME, _TITLE_NAME = 80, 5  # logits for a unit of cosine, and for a mention
_UNLABELLED = -4  # the log odds of a value that has no labels, where its name fits no better than usual
_PHOTO_SPREAD, _TITLE_SPREAD = 2.0, 4  # the prior standard deviations of the weights
_MOST_TRAINED, _FEWEST_CHECKED = 10_000, 60


@dataclass(frozen=True)
class _View:
    """The products as one source shows them: their titles, or their photos."""

    features: Any
    """(products, features), dense or sparse."""
    fit: Floats
    """(values, products): how well each value's name fits, as a logit."""
    present: Flags
    """Which products have a title, or a photo."""


def prompts(vocabulary: Vocabulary) -> list[str]:
    """For each value of a `vocabulary`, the text that the encoder sets against the photos."""
    values = zip(vocabulary.attribute, vocabulary.value, vocabulary.names, strict=True)
    return [
        _PROMPT.format(attribute=attribute, name=attribute if name == attribute else value).lower()
        for attribute, value, name in values
    ]


def classify(products: Products, encoder: Encoder | None) -> Floats:
    """The logits of the `products` for sale, from their titles, and from their photos if there is an `encoder`.

    A facet of one value stands against a logit of 0.
    """
    vocabulary, known = products.vocabulary, products.known
    sale = slice(products.for_sale)
    logits = np.zeros(known[:, sale].shape, np.float32)
    if not np.isnan(known[:, sale]).any():
        return logits
    views = [
        _View(products.text.features * _TITLE_SPREAD, _TITLE_NAME * products.text.mentions(), products.text.lengths > 0)
    ]
    if encoder and products.photographed.any():
        cosines = encoder.texts(prompts(vocabulary)) @ products.vectors.T.astype(np.float32)
        fit = _PHOTO_NAME * (cosines - cosines[:, products.photographed].mean(axis=1, keepdims=True))
        views.append(_View(products.looks * _PHOTO_SPREAD, fit * products.photographed, products.photographed))
    views = [view for view in views if view.present[sale].any()]
    named = sum((view.fit[:, sale] for view in views), logits)

    single = np.diff(vocabulary.start)[vocabulary.facet] == 1
    labelled = products.positives > 0
    taught = labelled & (single | (vocabulary.sums(labelled * 1.0) > 1)) & np.isnan(known[:, sale]).any(axis=1)
    if taught.any():
        lengths = np.bincount(vocabulary.facet[taught])
        own = Vocabulary([], [], offsets(lengths[lengths > 0]))
        share = (products.positives[taught] + 0.5) / ((~np.isnan(known[taught])).sum(axis=1) + 1)
        prior = np.log(share / np.where(single[taught], 1 - share, 1)).astype(np.float32)[:, None]
        logits[taught] = prior
        for view in views:
            found = _calibrated(_View(view.features, view.fit[taught], view.present), known[taught], prior, own, sale)
            logits[taught] += (found - prior) * view.present[sale]
    for first, stop in zip(vocabulary.start, vocabulary.start[1:], strict=False):
        part = logits[first:stop]
        fit = named[first:stop]
        new = ~taught[first:stop]
        if new.all():
            part[:] = fit + (_UNLABELLED if stop - first == 1 else 0)
        elif new.any():  # a new value must fit better than the labelled values that the product is likely to have
            whole = logsumexp(part[~new], axis=0)
            part[new] = whole + _UNLABELLED / 2 + fit[new] - (np.exp(part[~new] - whole) * fit[~new]).sum(axis=0)
    return logits


def chances(logits: Floats, vocabulary: Vocabulary) -> Floats:
    """The probabilities of some `logits`: a softmax within each facet of the `vocabulary`, or a sigmoid for a tag."""
    single = (np.diff(vocabulary.start) == 1)[vocabulary.facet, None]
    top = np.maximum.reduceat(logits, vocabulary.start[:-1])[vocabulary.facet] if len(logits) else logits
    odds = np.exp((logits - top * ~single).clip(-30, 30))
    return np.asarray(odds / (vocabulary.sums(odds) + single))


def _calibrated(view: _View, known: Floats, prior: Floats, facets: Vocabulary, sale: slice) -> Floats:
    """Each facet's sharpness is set on a quarter of the labelled products, by a fit that has not seen them."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(view.present & ~np.isnan(known).all(axis=0)))
    rows = rows[:_MOST_TRAINED]
    sharpness = np.ones((len(known), 1), np.float32)
    parameters = np.zeros((view.features.shape[1] + 2, len(known)), np.float32)
    if len(rows) >= _FEWEST_CHECKED:
        checked = rows[: len(rows) // 4]
        parameters = _fitted(view, known, prior, facets, rows[len(checked) :], parameters)
        logits = _logits(view, prior, parameters, checked)
        tried = np.geomspace(0.4, 2.5, 15, dtype=np.float32)
        losses = [
            facets.sums(_losses(one * logits, known[:, checked], facets)[0]) + 5 * np.log(one) ** 2 for one in tried
        ]
        sharpness[:, 0] = tried[np.argmin(losses, axis=0)]
    parameters = _fitted(view, known, prior, facets, rows, parameters)
    return np.asarray(sharpness * _logits(view, prior, parameters, np.arange(sale.stop)))


def _logits(view: _View, prior: Floats, parameters: Floats, rows: Any) -> Floats:
    weights, trust, bias = parameters[:-2], parameters[-2, :, None], parameters[-1, :, None]
    return np.asarray((view.features[rows] @ weights).T + view.fit[:, rows] * (1 + 0.1 * trust) + prior + bias)


def _losses(logits: Floats, known: Floats, facets: Vocabulary) -> tuple[Floats, Floats]:
    """Each value's part of the cross-entropy, and its slope in the logits."""
    single = (np.diff(facets.start) == 1)[facets.facet, None]
    found = chances(logits, facets)
    truth = np.nan_to_num(known)
    counts = np.where(single, ~np.isnan(known), facets.sums(truth))
    losses = truth * np.log(found + 1e-12) + single * (counts - truth) * np.log(1 - found + 1e-7)
    return -losses.sum(axis=1, dtype=float), counts * found - truth


def _fitted(view: _View, known: Floats, prior: Floats, facets: Vocabulary, rows: Any, start: Floats) -> Floats:
    """Only the features that the labelled products have can get a weight, so only those are searched."""
    features = view.features[rows]
    used = np.flatnonzero(abs(features).sum(axis=0))
    own = _View(features[:, used], view.fit[:, rows], view.present)
    truth = known[:, rows]
    searched = np.r_[used, -2, -1]  # the last two rows of the parameters are the trust and the bias

    def loss(flat: Floats) -> tuple[float, Floats]:
        parameters = flat.reshape(-1, len(known)).astype(np.float32)
        losses, slope = _losses(_logits(own, prior, parameters, slice(None)), truth, facets)
        slopes = np.vstack([own.features.T @ slope.T, 0.1 * (slope * own.fit).sum(axis=1), slope.sum(axis=1)])
        return losses.sum() + flat @ flat / 2, slopes.ravel() + flat

    options = {"maxiter": 60, "maxcor": 5, "ftol": 1e-4}
    found = minimize(loss, start[searched].ravel(), jac=True, method="L-BFGS-B", options=options)
    result = start.copy()
    result[searched] = found.x.reshape(-1, len(known))
    return result
