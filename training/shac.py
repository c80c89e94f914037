"""Short-horizon actor-critic (SHAC; Xu et al., 2022): a policy learns by the gradient of its cost through the env.

It needs only JAX, optax and an env from `make_functional(id, num_envs, extra_info=["margin"])`:

    shac = Shac(env, Settings(), updates=400)
    learner, episodes = shac.new_learner(seed=0), shac.new_episodes(seed=0)
    learner, episodes = jax.jit(shac.learn)(learner, episodes, 400)
    actions = shac.act(learner, observations)
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

Layers = list[tuple[Any, Any]]
SOFT_MARGIN = 0.25
"""The share of a task's limit that must be left for there to be no penalty."""
OUTLIER = 3.0
"""How many times the mean gradient of all envs one env's may be, in each step."""
CRITIC_BATCHES, LAST_RATE, LEAST_VARIANCE = 2, 0.02, 1e-4


class Settings(NamedTuple):
    """docs/training.md describes each."""

    horizon: int = 32
    learning_rate: float = 5e-3
    net_arch: Sequence[int] = (64, 64)
    critic_arch: Sequence[int] = (64, 64)
    gamma: float = 0.98
    td_lambda: float = 0.95
    objective: str = "cost"
    cost_power: float = 0.5
    limit_penalty: float = 10.0


class Learner(NamedTuple):
    actor: Layers
    critic: Layers
    actor_moments: Any
    critic_moments: Any
    mean: Any
    """Of the observations so far. So too the variance, and their weight in updates."""
    variance: Any
    weight: Any
    updates: Any


class Shac:
    """Its methods are pure. Over `updates` updates the learning rate falls to almost nothing."""

    def __init__(self, env: Any, settings: Settings, updates: int) -> None:
        self.env, self.settings = env, settings
        self.low, self.high = env.single_action_space.low, env.single_action_space.high
        self.middle, self.reach = (self.high + self.low) / 2, (self.high - self.low) / 2

        def adam(steps: int) -> Any:
            rates = optax.linear_schedule(settings.learning_rate, LAST_RATE * settings.learning_rate, steps)
            return optax.chain(optax.clip_by_global_norm(1.0), optax.adam(rates, b1=0.7, b2=0.95))

        self.actor_optimiser, self.critic_optimiser = adam(updates), adam(updates * CRITIC_BATCHES)

    def new_learner(self, seed: int) -> Learner:
        random, (size,) = np.random.default_rng(seed), self.env.single_observation_space.shape
        actor = new_layers(random, [size, *self.settings.net_arch, len(self.middle)])
        critic = new_layers(random, [size, *self.settings.critic_arch, 1]) if self.settings.critic_arch else []
        shapes = jax.eval_shape(lambda: (self.actor_optimiser.init(actor), self.critic_optimiser.init(critic)))
        # In NumPy, to compile nothing.
        of_actor, of_critic = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)
        mean = np.zeros(size, "float32")
        return Learner(actor, critic, of_actor, of_critic, mean, mean + 1, weight=np.float32(1), updates=np.int32(0))

    def new_episodes(self, seed: Any, stagger: bool = True) -> tuple[Any, Any]:
        state, observation = self.env.reset(seed)
        return self.env.staggered(state) if stagger else state, observation

    def act(self, learner: Learner, observation: Any) -> Any:
        return self.middle + self.reach * jnp.tanh(output(learner.actor, scaled(learner, observation)))

    def learn(self, learner: Learner, episodes: Any, updates: Any) -> tuple[Learner, Any]:
        return jax.lax.fori_loop(0, updates, lambda _, both: self._update(*both), (learner, episodes))

    def _update(self, learner: Learner, episodes: Any) -> tuple[Learner, Any]:
        slopes, (episodes, seen, targets) = jax.grad(self._loss, has_aux=True)(learner.actor, learner, episodes)
        changes, moments = self.actor_optimiser.update(slopes, learner.actor_moments)
        learner = learner._replace(actor=optax.apply_updates(learner.actor, changes), actor_moments=moments)
        if learner.critic:
            learner = self._fit_critic(learner, seen, targets)
        share = 1 / (learner.weight + 1)
        mean = learner.mean + share * (seen.mean(axis=(0, 1)) - learner.mean)
        variance = learner.variance + share * (jnp.square(seen - mean).mean(axis=(0, 1)) - learner.variance)
        learner = learner._replace(mean=mean, variance=variance, weight=learner.weight + 1)
        return learner._replace(updates=learner.updates + 1), episodes

    def _loss(self, actor: Layers, learner: Learner, episodes: Any) -> tuple[Any, Any]:
        """Of the next `horizon` steps, and by the critic's word of what follows. Also what the critic learns from."""
        gamma, smoothing = self.settings.gamma, self.settings.td_lambda

        def step(episodes: Any, _: None) -> tuple[Any, Any]:
            state, observation = episodes
            action = tamed(self.act(learner._replace(actor=actor), observation))
            state = state._replace(motion=tamed(state.motion))
            state, following, reward, terminated, truncated, info = self.env.step(state, action)
            return (state, following), (observation, info["final_obs"], self._cost(reward, info), terminated, truncated)

        episodes, (seen, reached, costs, failed, cut) = jax.lax.scan(step, episodes, length=self.settings.horizon)
        if not learner.critic:
            return costs.mean(), (episodes, seen, None)

        def look_back(later: Any, step: Any) -> tuple[Any, Any]:
            cost, value, ended = step
            target = (1 - gamma) * cost + gamma * jnp.where(ended, value, value + smoothing * (later - value))
            return target, target

        # A value is the mean cost ahead. After a failure things count as staying at least as bad.
        values = output(learner.critic, scaled(learner, reached))[..., 0]
        values = jnp.where(failed, jax.lax.stop_gradient(jnp.maximum(values, costs)), values)
        _, targets = jax.lax.scan(look_back, values[-1], (costs, values, failed | cut), reverse=True)
        is_first = jnp.roll(failed | cut, 1, axis=0).at[0].set(True)
        return (targets * is_first).mean() / (1 - gamma), (episodes, seen, targets)

    def _cost(self, reward: Any, info: dict[str, Any]) -> Any:
        """A gradient does not see a termination coming, so coming near one costs too."""
        penalty = self.settings.limit_penalty * jnp.maximum(1 - info["margin"] / SOFT_MARGIN, 0) ** 2
        if self.settings.objective == "reward":
            return 1 - reward + penalty
        return (1 + info["cost"]) ** self.settings.cost_power - 1 + penalty

    def _fit_critic(self, learner: Learner, seen: Any, targets: Any) -> Learner:
        def error(critic: Layers, batch: Any) -> Any:
            is_in = batch + CRITIC_BATCHES * jnp.arange(len(seen) // CRITIC_BATCHES)
            return jnp.square(output(critic, scaled(learner, seen[is_in]))[..., 0] - targets[is_in]).mean()

        def descend(batch: Any, both: Any) -> Any:
            critic, moments = both
            changes, moments = self.critic_optimiser.update(jax.grad(error)(critic, batch), moments)
            return optax.apply_updates(critic, changes), moments

        critic, moments = jax.lax.fori_loop(0, CRITIC_BATCHES, descend, (learner.critic, learner.critic_moments))
        return learner._replace(critic=critic, critic_moments=moments)


def new_layers(random: np.random.Generator, sizes: Sequence[int]) -> Layers:
    weights = [random.normal(0, inputs**-0.5, (inputs, outputs)) for inputs, outputs in pairwise(sizes)]
    weights[-1] /= 10
    return [(each.astype("float32"), np.zeros(each.shape[1], "float32")) for each in weights]


def output(layers: Layers, x: Any) -> Any:
    for weights, bias in layers[:-1]:
        x = jax.nn.silu(x @ weights + bias)
    return x @ layers[-1][0] + layers[-1][1]


def scaled(learner: Learner, observation: Any) -> Any:
    return (observation - learner.mean) * jax.lax.rsqrt(learner.variance + LEAST_VARIANCE)


@jax.custom_vjp
def tamed(rows: Any) -> Any:
    """The same rows, one for each env. Near an impact or a fall one env's gradient could drown all the others."""
    return rows


def _tamed_gradient(_: None, gradient: Any) -> tuple[Any]:
    gradient = jnp.where(jnp.abs(gradient) < 1e15, gradient, 0)
    sizes = jnp.linalg.norm(gradient, axis=-1, keepdims=True)
    return (gradient * jnp.minimum(1, OUTLIER * sizes.mean() / (sizes + 1e-30)),)


tamed.defvjp(lambda rows: (rows, None), _tamed_gradient)
