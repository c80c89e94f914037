"""Times contenders in turns, so that a noisy machine slows them alike."""

import itertools
import statistics
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

Timer = Callable[[int], float]
"""Does its work a number of times, and gives the seconds that took."""

ROUNDS, ROUND_SECONDS = 7, 0.08


class Timing(NamedTuple):
    """The median of the rounds in seconds, and half their interquartile range as a share of it."""

    seconds: float
    spread: float

    def __str__(self) -> str:
        scale, unit = next(
            pair
            for pair in ((1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns"))
            if self.seconds >= pair[0] or pair[0] == 1e-9
        )
        return f"{self.seconds / scale:.3g} {unit} ±{self.spread:.0%}"

    def each_of(self, count: int) -> "Timing":
        return Timing(self.seconds / count, self.spread)


def timer(work: Callable[[int], object]) -> Timer:
    """`work` is given a number that goes up with each call, to vary its input."""
    done = 0

    def run(repeats: int) -> float:
        nonlocal done
        calls, done = range(done, done + repeats), done + repeats
        start = time.perf_counter()
        for index in calls:
            work(index)
        return time.perf_counter() - start

    return run


def timer_after(prepare: Callable[[int], object], work: Callable[[], object]) -> Timer:
    """As `timer`, but the number goes to `prepare`, which runs before each call with the clock stopped."""
    indices = itertools.count()

    def run(repeats: int) -> float:
        seconds = 0.0
        for index in itertools.islice(indices, repeats):
            prepare(index)
            start = time.perf_counter()
            work()
            seconds += time.perf_counter() - start
        return seconds

    return run


def in_turns(timers: Mapping[str, Timer], rounds: int = ROUNDS) -> dict[str, Timing]:
    repeats = {name: _enough(run) for name, run in timers.items()}
    table = [{name: run(repeats[name]) / repeats[name] for name, run in timers.items()} for _ in range(rounds)]
    timings = {}
    for name in timers:
        low, median, high = statistics.quantiles([row[name] for row in table], method="inclusive")
        timings[name] = Timing(median, (high - low) / 2 / median)
    return timings


def _enough(run: Timer) -> int:
    """Also the warm-up."""
    run(1)
    repeats = 1
    while (seconds := run(repeats)) < ROUND_SECONDS / 4:
        repeats *= 4
    return max(1, round(repeats * ROUND_SECONDS / seconds))
