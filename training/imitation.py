"""Starts a policy from iLQR's actions, where gradients alone would settle for a poorer way of doing the task."""

import math
from collections.abc import Mapping
from typing import Any

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import optax

from lagrange_envs.control import make_controller
from lagrange_envs.specs import find_spec
from training.shac import Learner, Shac

NOISE = 0.15
"""The most that is added to the teacher's actions, as a share of their range. It shows the pupil how to recover."""
ENVS, EPOCHS, BATCH, LEARNING_RATE = 32, 100, 256, 5e-3
SETTLED = 1e6
"""The weight that the observations' statistics get, so that later updates leave the policy's meaning alone."""


def demonstrations(id: str, options: Mapping[str, Any], steps: int, seed: int) -> tuple[Any, Any]:
    """Observations (steps, k), and the actions (steps, m) of an iLQR that knows the true parameters."""
    envs: Any = gymnasium.make_vec(find_spec(id), ENVS, **{**options, "autoreset_mode": "same_step"})
    teacher, random = make_controller("ilqr", envs, model="true", adaptation=math.inf), np.random.default_rng(seed)
    deviations = np.geomspace(NOISE / 30, NOISE, ENVS)[:, None] * (envs.action_space.high - envs.action_space.low)
    seen, actions = [envs.reset(seed=seed)[0]], []
    for _ in range(math.ceil(steps / ENVS)):
        actions.append(teacher(seen[-1]))
        seen.append(envs.step(random.normal(actions[-1], deviations))[0])
    return np.concatenate(seen[:-1]), np.concatenate(actions)


def imitate(shac: Shac, learner: Learner, seen: Any, actions: Any) -> Learner:
    """By the absolute error, which picks one of two equally good actions where a squared one would take their mean."""
    learner = learner._replace(mean=seen.mean(axis=0), variance=seen.var(axis=0), weight=np.float32(SETTLED))
    steps = max(EPOCHS * len(seen) // BATCH, 1)
    optimiser = optax.adam(optax.cosine_decay_schedule(LEARNING_RATE, steps))

    @jax.jit
    def fit(learner: Learner, seen: Any, actions: Any) -> Any:
        def error(actor: Any, chosen: Any) -> Any:
            return jnp.abs(
                (shac.act(learner._replace(actor=actor), seen[chosen]) - actions[chosen]) / shac.reach
            ).mean()

        def descend(step: Any, both: Any) -> Any:
            actor, moments = both
            chosen = jax.random.randint(jax.random.key(step), (BATCH,), 0, len(seen))
            changes, moments = optimiser.update(jax.grad(error)(actor, chosen), moments)
            return optax.apply_updates(actor, changes), moments

        return jax.lax.fori_loop(0, steps, descend, (learner.actor, optimiser.init(learner.actor)))[0]

    return learner._replace(actor=jax.device_get(fit(learner, seen, actions)))
