"""The simple rules that a shop could use in the advisor's place. Each gives a chance to every candidate."""

import numpy as np

from sizerun.advisor.features.layout import KEPT_EVENT, SAME_CATEGORY, STYLE_SHARE, UNIT, Features
from sizerun.runtime.arrays import Floats, counting_from, owners


def popular_size(features: Features) -> Floats:
    """For each candidate of some `features`, its size's share of what was kept in the style."""
    return _shares(np.exp(2 * (features.candidate[:, STYLE_SHARE] / UNIT - 1)), features)


def usual_size(features: Features) -> Floats:
    """Favours the size that the customer of each case in some `features` kept most often of late, or one near it.

    Lines of the same category count most. For a new customer it is the popular size.
    """
    case = owners(features.candidate_start)
    if not len(case):
        return np.zeros(0)
    counts = np.diff(features.event_start)[case]
    event = features.event[counting_from(features.event_start[case], counts)]
    pair = features.pair
    weight = (event[:, KEPT_EVENT] == UNIT) * np.where(event[:, SAME_CATEGORY] > 0, 1, 0.3)
    near = np.where(pair["same"] == 3, 1, 0.4 * (pair["same"] > 0) * np.exp(-((pair["labelled"] / UNIT) ** 2) / 2))
    votes = np.bincount(np.repeat(np.arange(len(case)), counts), weight * near, len(case))
    return _shares((votes + 0.1) ** 1.5 * popular_size(features) ** 0.7, features)


RULES = {"customer's usual size": usual_size, "style's most popular size": popular_size}


def _shares(weights: Floats, features: Features) -> Floats:
    case = owners(features.candidate_start)
    return np.asarray(weights / np.bincount(case, weights)[case])
