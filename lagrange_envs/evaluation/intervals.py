"""Estimates with their 95% intervals."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

MOST_BOOTSTRAPPED = 500


class Estimate(NamedTuple):
    """Each is None where there are too few samples to tell."""

    value: float | None
    low: float | None = None
    high: float | None = None

    def text(self, form: str = ".4g") -> str:
        value, low, high = ("–" if number is None else format(number, form) for number in self)
        return value if self.low is None and self.high is None else f"{value} [{low}, {high}]"


def rate(flags: ArrayLike) -> Estimate:
    """With Wilson's interval."""
    test = stats.binomtest(int(np.sum(flags)), np.size(flags))
    return Estimate(float(test.statistic), *map(float, test.proportion_ci(method="wilson")))


def rate_difference(differences: ArrayLike) -> Estimate:
    """Of paired flags, from each pair's −1, 0 or 1, with Bonett and Price's interval (2012)."""
    array = np.asarray(differences)
    gained, lost = ((np.sum(array == side) + 1) / (len(array) + 2) for side in (1, -1))
    reach = stats.norm.ppf(0.975) * np.sqrt((gained + lost - (gained - lost) ** 2) / (len(array) + 2))
    return Estimate(float(array.mean()), *(float(np.clip(gained - lost + side * reach, -1, 1)) for side in (-1, 1)))


def mean(values: ArrayLike) -> Estimate:
    """With a percentile bootstrap, as costs are skewed, or for many values Student's t. It draws nothing anew."""
    if np.size(values) < 2:
        return Estimate(*np.ravel(values).tolist() or [None])
    if np.size(values) > MOST_BOOTSTRAPPED:
        array = np.asarray(values, float)
        reach = stats.t.ppf(0.975, len(array) - 1) * array.std(ddof=1) / np.sqrt(len(array))
        return Estimate(*(float(array.mean() + side * reach) for side in (0, -1, 1)))
    result = stats.bootstrap(
        (values,), np.mean, n_resamples=2000, batch=100, method="percentile", random_state=np.random.default_rng(0)
    )
    return Estimate(float(np.mean(np.asarray(values))), *map(float, result.confidence_interval))


def quantile(values: ArrayLike, share: float) -> Estimate:
    """With the interval from order statistics."""
    ends = stats.quantile_test(values, p=share).confidence_interval()
    value = float(np.quantile(np.asarray(values), share))
    return Estimate(value, *(None if np.isnan(end) else float(end) for end in ends))
