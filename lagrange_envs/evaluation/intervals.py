"""Estimates with their 95% intervals."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats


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


def mean(values: ArrayLike) -> Estimate:
    """With a percentile bootstrap, as costs are skewed. The same values give the same interval."""
    if np.size(values) < 2:
        return Estimate(*np.ravel(values).tolist() or [None])
    result = stats.bootstrap(
        (values,), np.mean, n_resamples=2000, batch=100, method="percentile", random_state=np.random.default_rng(0)
    )
    return Estimate(float(np.mean(np.asarray(values))), *map(float, result.confidence_interval))


def quantile(values: ArrayLike, share: float) -> Estimate:
    """With the interval from order statistics."""
    ends = stats.quantile_test(values, p=share).confidence_interval()
    value = float(np.quantile(np.asarray(values), share))
    return Estimate(value, *(None if np.isnan(end) else float(end) for end in ends))
