"""Model-predictive path integral control."""

from typing import Any

import numpy as np

from lagrange_envs.control.base import Situation
from lagrange_envs.control.planner import Planner, smooth_noise
from lagrange_envs.errors import check_integer, check_number
from lagrange_envs.physics.model import Floats

CORNERS, FINEST, FIRST_ROUNDS = 6, 0.01, 10


class MPPI(Planner):
    """Moves the plan to a mean of `samples` perturbed copies that favours the cheap ones. Needs no derivatives."""

    swings, seconds = 0.8, 0.4

    def __init__(
        self, env: Any, samples: int = 128, noise: float = 1.0, temperature: float = 0.2, **common: Any
    ) -> None:
        super().__init__(env, **common)
        self.samples = check_integer("samples", samples, 8, 100_000)
        self.temperature = check_number("temperature", temperature, 1e-9)
        self._sizes = check_number("noise", noise, 1e-9) * np.geomspace(FINEST, 1, self.samples)[:, None, None]
        self._sizes[0] = 0

    def begin(self, situation: Situation) -> None:
        super().begin(situation)
        self._decisions = 0
        self.plans = [np.zeros((problem.steps, problem.driven)) for problem in self.problems]
        for _ in range(FIRST_ROUNDS):
            self._improve(situation)

    def decide(self, situation: Situation) -> Floats:
        self._improve(situation)
        fractions = np.array([plan[0] for plan in self.plans])
        self.plans = [np.concatenate([plan[1:], plan[-1:]]) for plan in self.plans]
        return fractions * self.model.effort_limits

    def _improve(self, situation: Situation) -> None:
        self._decisions += 1
        noises = {
            shape: self._sizes
            * smooth_noise(np.random.default_rng((self.seed, self._decisions)), self.samples, *shape, CORNERS)
            for shape in {plan.shape for plan in self.plans}
        }
        for index, problem in self.posed(situation):
            plan = self.plans[index]
            efforts = (plan + noises[plan.shape]).clip(-1, 1)
            excess = problem.sample(efforts)
            excess = excess - excess.min()
            weights = np.exp(-np.minimum(excess / (self.temperature * np.sort(excess)[self.samples // 8] + 1e-30), 50))
            self.plans[index] = (weights @ efforts.reshape(self.samples, -1)).reshape(plan.shape) / weights.sum()
