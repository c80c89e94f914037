"""Serves episodes that begin at different times with a controller that can only restart a whole batch."""

import copy
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from lagrange_envs.control.connection import Flags


class Cohorts:
    """Envs that began together are served by their own copy of the controller.

    Every copy is shown the whole batch, as it expects, and only its own envs' rows of its answer are used.
    """

    def __init__(self) -> None:
        self._cohorts: list[tuple[Any, Flags]] = []

    def start(self, original: Any, restarted: Flags, shared: Iterable[Any]) -> Any:
        """The controller to clear for the restarted envs: `original` if no other env needs it, or else a copy.

        A copy refers to the same `shared` objects as the original.
        """
        others = [(member, rest) for member, envs in self._cohorts if (rest := envs & ~restarted).any()]
        starter = original
        if any(member is original for member, _ in others):
            starter = _duplicate(original, [self, *shared])
        self._cohorts = [*others, (starter, restarted)]
        return starter

    def answers(self, ask: Callable[[Any], Any]) -> Any:
        """(envs, m): for each env, its row of `ask(controller)` from the controller that serves it."""
        (first, _), *others = self._cohorts
        answers = ask(first)
        for member, envs in others:
            answers = np.where(envs[:, None], ask(member), answers)
        return answers


def _duplicate(original: Any, shared: list[Any]) -> Any:
    refusal = ValueError(
        f"Only some envs have begun a new episode, but {type(original).__name__} can only restart them all, and "
        "cannot be copied. In a Controller, replace begin and reset with begin_envs(situation, envs); give any "
        "other object mark_restarts(restarted)."
    )
    try:
        duplicate = copy.deepcopy(original, {id(item): item for item in shared})
    except (TypeError, RuntimeError, copy.Error) as error:
        raise refusal from error
    if duplicate is original:  # as for a function
        raise refusal
    return duplicate
