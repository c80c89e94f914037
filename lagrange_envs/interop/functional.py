"""A batch of envs as two pure functions, in JAX or PyTorch."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from lagrange_envs.compiler.lookup import packed
from lagrange_envs.envs import spaces
from lagrange_envs.episode.features import Selection
from lagrange_envs.episode.options import MAX_ENVS, Options
from lagrange_envs.episode.setup import conditions_for, lookups_for, settings_for, stages_needed, structure_for
from lagrange_envs.errors import SimulationError, check_integer
from lagrange_envs.interop.arrays import ArrayLibrary
from lagrange_envs.interop.episodes import FLAGS, Form, episode_operations, split_setup
from lagrange_envs.interop.faces import load_library
from lagrange_envs.interop.state import State
from lagrange_envs.physics.parameters import unused_parameters
from lagrange_envs.registry import load_system, registered_spec
from lagrange_envs.runtime.blueprint import blueprint_for
from lagrange_envs.runtime.env_kernels import labelled
from lagrange_envs.runtime.model import stacked


def make_functional(id: str, num_envs: int = 1, using: str = "jax", **options: Any) -> "FunctionalEnv":
    """It plays the episodes of `gym.make_vec`, and takes its options but for rendering, pixels and reward functions."""
    return FunctionalEnv(id, num_envs, using, options)


class FunctionalEnv:
    """It resets each env in the step that ends its episode. Nothing is changed in place."""

    def __init__(self, id: str, num_envs: int, using: str, keywords: Mapping[str, Any]) -> None:
        self._made_with = id, num_envs, using, dict(keywords)
        self._library: ArrayLibrary = load_library(using, ("jax", "torch"))
        self.num_envs = count = check_integer("num_envs", num_envs, 1, MAX_ENVS)
        spec = registered_spec(id)
        if spec.additional_wrappers:
            raise ValueError(f"{spec.id} is registered with wrappers, which a functional env cannot apply.")
        own = {"autoreset_mode": "same_step", "precision": self._library.precision([])}
        own |= {"max_episode_steps": spec.max_episode_steps, **spec.kwargs}
        given = own | {name: value for name, value in keywords.items() if value is not None or name not in own}
        system = load_system(given.pop("system"))
        options, self._task, model, selection = blueprint_for(system, given, count, batched=True)
        _check_options(options)
        self.system, self.options, self.nominal_model, equations = system, options, model, system.equations
        self._slices, self.observation_names = selection.slices(), selection.labels.get(None, selection.labels)
        self.action_names = spaces.action_names(equations, options)
        self.single_observation_space = spaces.observation_space(equations, selection, options, options.precision)
        self.single_action_space = spaces.action_space(model, options)
        self._connect(selection)

    def __reduce__(self) -> tuple[Any, ...]:
        return FunctionalEnv, self._made_with

    def _connect(self, selection: Selection) -> None:
        task, options, model, array = self._task, self.options, self.nominal_model, self._library.array
        settings = settings_for(task, options, stages_needed(options))
        pattern, reals, integers = split_setup(settings, conditions_for(task, options))
        lookups = [packed(values) for values in lookups_for(task, options)]
        plant = stacked([*model.p, model.substeps], model.values.shape[:-1])
        unused = unused_parameters(model.equations, model.values, options.randomize)
        self._extra_info = tuple(name for name in options.extra_info if name != "is_success")  # which is always there
        form = Form(structure_for(options, selection), pattern, self._extra_info, unused, tuple(map(len, lookups)))
        self._operations = operations = episode_operations(task, form)
        self._numbers = [
            array("", reals, options.precision),
            array("", integers, "int64"),
            array("", plant, options.precision),
            *(array("", each, options.precision) for each in lookups),
        ]
        (n, m), count = model.sizes, self.num_envs
        self._shapes = [(count, 2 * n), (count, options.delays[0], m)]
        self._shapes += [(count, operations.recent_size), (count, operations.episode_size)]
        self._reset, self._step = self._library.compiled(self._start), self._library.compiled(self._advance)

    def reset(self, seed: Any) -> tuple[State, Any]:
        """The state and the observation. Env i takes `seed` + i, or its entry of a list."""
        return self._reset(self._library.seed_words(seed, self.num_envs))

    def step(self, state: State, action: Any) -> tuple[State, Any, Any, Any, Any, dict[str, Any]]:
        """The state, observation, reward, terminated, truncated and info, which is all of the step before any reset."""
        if not isinstance(state, self._library.State) or [tuple(part.shape) for part in state[:4]] != self._shapes:
            raise ValueError("step takes the state that this env's reset or step returned, and then the action.")
        action = self._library.array("The action", action, self.options.precision)
        shape = (self.num_envs, *(self.single_action_space.shape or ()))
        if tuple(action.shape) != shape:
            raise ValueError(f"The action must have shape {shape}, not {tuple(action.shape)}.")
        *results, has_failed = self._step(state, action.reshape(self.num_envs, -1))
        if self._library.any(has_failed):
            raise SimulationError(
                f"Env {int(has_failed.nonzero()[0])} failed: its action is NaN or outside a discrete space, its motion "
                "diverged, or its task gave a number that is not finite."
            )
        return tuple(results)

    def staggered(self, state: State) -> State:
        """A first state with the envs' clocks spread evenly over an episode, so that they do not all end together."""
        steps = self.options.steps_in(self.options.duration)
        clocks = np.zeros((self.num_envs, 3), np.int64)
        clocks[:, 0] = np.linspace(0, min(steps, 2**30), self.num_envs, endpoint=False) if steps < np.inf else 0
        return state._replace(counters=state.counters + self._library.array("", clocks, "int64"))

    def _start(self, seeds: Any) -> tuple[State, Any]:
        library, count, options = self._library, self.num_envs, self.options
        offsets = library.array("", np.arange(count)[:, None] * (seeds.ndim == 1), "int64")
        results = iter(library.call(self._operations.reset, *self._numbers, seeds, offsets))
        blank = library.State(*(library.array("", np.zeros(shape), options.precision) for shape in self._shapes), None)
        return self._next_state(blank, results), self._cut(next(results))

    def _next_state(self, state: State, results: Iterator[Any]) -> State:
        """With the parts that an operation gives first. It leaves out those that are empty."""
        return state._replace(
            motion=next(results),
            recent=next(results) if state.recent.shape[-1] else state.recent,
            episode=next(results) if state.episode.shape[-1] else state.episode,
            counters=next(results),
        )

    def _advance(self, state: State, action: Any) -> tuple[Any, ...]:
        library, (motion, queue, *rest) = self._library, state
        is_delayed = queue.shape[1] > 0
        inputs = [*self._numbers, motion, *(part for part in rest if part.shape[-1]), action]
        if is_delayed:
            inputs.append(queue[:, 0])
        results = iter(library.call(self._operations.step, *inputs))
        state, observation = self._next_state(state, results), next(results)
        if is_delayed:
            state = state._replace(queue=library.xp.concatenate([queue[:, 1:], next(results)[:, None]], 1))
        final, reward, cost = self._cut(next(results)), next(results)[:, 0], next(results)[:, 0]
        terminated, truncated, is_success, has_failed = (next(results)[:, 0] for _ in FLAGS)
        info = {"final_obs": final, "is_success": is_success, "cost": cost}
        info |= {name: self._extra(name, next(results)) for name in self._extra_info}
        return state, self._cut(observation), reward, terminated, truncated, info, has_failed

    def _cut(self, rows: Any) -> Any:
        return rows if None in self._slices else {key: rows[:, part] for key, part in self._slices.items()}

    def _extra(self, name: str, rows: Any) -> Any:
        return rows[:, 0] if name in ("margin", "within_tolerance") else labelled(self._task, name, rows)


def _check_options(options: Options) -> None:
    if options.render_mode or options.observation == "pixels":
        raise ValueError("A functional env draws nothing, so it takes no render_mode and no pixels: use gym.make_vec.")
    if callable(options.reward):
        raise ValueError("A functional env takes no reward function: compute one from state.motion, or use a task's.")
    if options.autoreset_mode != AutoresetMode.SAME_STEP:
        raise ValueError("A functional env resets in the same step, so it takes no other autoreset_mode.")
