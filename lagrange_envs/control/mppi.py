"""Model-predictive path integral control."""

from typing import Any

import numpy as np

from lagrange_envs.control.designs import Indices
from lagrange_envs.control.kernels import DIVERGED
from lagrange_envs.control.observer import Situation
from lagrange_envs.control.planner import Planner, smooth_noise
from lagrange_envs.control.problem import Problem
from lagrange_envs.errors import check_integer, check_number
from lagrange_envs.runtime.model import Floats

CORNERS, FIRST_ROUNDS = 4, 10
FINEST, FINEST_UNDERACTUATED = 0.01, 0.0005
"""The smallest perturbations, as a share of the largest."""
RELUCTANCE, RELUCTANCE_UNDERACTUATED = 0.05, 0.3
"""The weight on the efforts of the stabilising feedback: large, so that it cancels little of the perturbations."""
DOWNHILL = np.array([0.25, 0.5, 1.0, 2.0])


class MPPI(Planner):
    """Moves the plan to a mean of `samples` perturbed copies of it, weighted by exp(−cost / λ).

    Perturbations are smooth, and range from `noise` times the effort limits down to a hundredth of that, or further
    with a free joint, so that some explore while others refine. λ is `temperature` times the spread of the
    cheapest eighth of the costs. Copies are played under gentle linear feedback about the plan, without which they
    would all fall over on an unstable system. If every joint has an effort, four copies go down the slope that
    comes with that feedback, which chance alone seldom does with many joints.
    """

    swings, seconds = 1.1, 0.4

    def __init__(
        self, env: Any, samples: int = 128, noise: float = 1.5, temperature: float = 0.2, **common: Any
    ) -> None:
        super().__init__(env, **common)
        self.samples = check_integer("samples", samples, 8, 100_000)
        self.noise = check_number("noise", noise, 1e-9)
        self.temperature = check_number("temperature", temperature, 1e-9)

    def begin_envs(self, situation: Situation, envs: Indices) -> None:
        super().begin_envs(situation, envs)
        for index, problem in self.posed(situation, envs):
            self.plans[index] = problem.at_rest(problem.steps)
            for _ in range(FIRST_ROUNDS):
                self._improve(index, problem)

    def decide(self, situation: Situation) -> Floats:
        for index, problem in self.posed(situation, range(self.count)):
            self._improve(index, problem)
        return self.next_efforts()

    def _improve(self, index: int, problem: Problem) -> None:
        changes = self._perturbations(self._randoms[index], problem)
        self.plans[index] = self._weighted_mean(problem, self.plans[index], changes)

    def _perturbations(self, random: np.random.Generator, problem: Problem) -> Floats:
        draws = random.random((self.samples, 1, problem.driven))
        # A balance or a hover needs a few very fine ones. The square keeps most of them large, for a swing-up.
        sizes = self.noise * (FINEST_UNDERACTUATED ** (draws**2) if problem.underactuated else FINEST**draws)
        sizes[0] = 0  # the plan itself competes
        return sizes * smooth_noise(random, self.samples, problem.steps, problem.driven, CORNERS)

    def _weighted_mean(self, problem: Problem, knots: Floats, changes: Floats) -> Floats:
        slope, gains = problem.newton_step(knots, RELUCTANCE_UNDERACTUATED if problem.underactuated else RELUCTANCE)
        if not problem.underactuated:
            changes[1 : 1 + len(DOWNHILL)] = DOWNHILL[:, None, None] * slope
        tried, results = problem.trials(knots, changes, gains)
        if results[:, 0].max() >= DIVERGED:  # such a copy has no weight, but its NaN would still spread
            tried[results[:, 0] >= DIVERGED] = problem.at_rest(len(knots))
        excess = results[:, 0] - results[:, 0].min()
        scale = self.temperature * np.sort(excess)[self.samples // 8] + 1e-30
        weights = np.exp(-np.minimum(excess, 700 * scale) / scale)
        return (weights @ tried.reshape(self.samples, -1)).reshape(knots.shape) / weights.sum()
