"""A batch of envs as two pure functions, in JAX or PyTorch."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from lagrange_envs.envs import spaces
from lagrange_envs.episode.features import select_features
from lagrange_envs.episode.options import MAX_ENVS, Options, check_size, parse_options
from lagrange_envs.episode.setup import conditions_for, settings_for, stages_needed, structure_for
from lagrange_envs.episode.state import Plant, Setup
from lagrange_envs.errors import SimulationError, check_integer
from lagrange_envs.interop.arrays import ArrayLibrary
from lagrange_envs.interop.episodes import FLAGS, Form, episode_operations, split_setup
from lagrange_envs.interop.faces import load_library
from lagrange_envs.interop.state import State
from lagrange_envs.physics.equations import refresh_equations
from lagrange_envs.physics.parameters import default_values, unused_parameters, updated_values
from lagrange_envs.registry import load_system, registered_spec
from lagrange_envs.runtime.model import Model, stacked
from lagrange_envs.runtime.plant import check_randomize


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
        given = own | {name: value for name, value in keywords.items() if value is not None}
        system, params = load_system(given.pop("system")), given.pop("params", None)
        refresh_equations(equations := system.equations)
        self.options = options = parse_options(system, given, batched=True)
        _check_options(options)
        values = updated_values(equations, default_values(equations), params, count)
        self.nominal_model = model = Model(equations, values, options.dt, options.substeps)
        check_size(options, count, model.sizes[1])
        check_randomize(model, options)

        self._task, named = system.tasks[options.task](equations), {*(params or ()), *options.randomize}
        selection = select_features(self._task, options.observation, named)
        self._slices, self.observation_names = selection.slices(), selection.labels.get(None, selection.labels)
        self.action_names = spaces.action_names(equations, options)
        self.single_observation_space = spaces.observation_space(equations, selection, options, options.precision)
        self.single_action_space = spaces.action_space(model, options)
        self._connect(named)

    def __reduce__(self) -> tuple[Any, ...]:
        return FunctionalEnv, self._made_with

    def _connect(self, named: set[str]) -> None:
        task, options, model, array = self._task, self.options, self.nominal_model, self._library.array
        structure, settings = structure_for(task, options, named), settings_for(task, options, stages_needed(options))
        setup = Setup(task, structure, settings, Plant(model.p, model.substeps), conditions_for(task, options))
        pattern, reals, integers = split_setup(setup)
        plant = stacked([*model.p, model.substeps], model.values.shape[:-1])
        unused = unused_parameters(model.equations, model.values, options.randomize)
        self._operations = episode_operations(task, Form(structure, pattern, options.extra_info, unused))
        self._numbers = [
            array("", reals, options.precision),
            array("", integers, "int64"),
            array("", plant, options.precision),
        ]
        (n, m), count = model.sizes, self.num_envs
        self._shapes = [(count, 2 * n), (count, options.action_delay, m), (count, self._operations.episode_size)]
        """Of the state's reals."""
        self._reset, self._step = self._library.compiled(self._start), self._library.compiled(self._advance)

    def reset(self, seed: Any) -> tuple[State, Any]:
        """The state and the observation. Env i takes `seed` + i, or its entry of a list."""
        return self._reset(self._library.seed_words(seed, self.num_envs))

    def step(self, state: State, action: Any) -> tuple[State, Any, Any, Any, Any, dict[str, Any]]:
        """The state, observation, reward, terminated, truncated and info, which is all of the step before any reset."""
        if not isinstance(state, self._library.State) or [tuple(part.shape) for part in state[:3]] != self._shapes:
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

    def _start(self, seeds: Any) -> tuple[State, Any]:
        library, count, options = self._library, self.num_envs, self.options
        offsets = library.array("", np.arange(count)[:, None] * (seeds.ndim == 1), "int64")
        motion, *memory, counters, observation = library.call(self._operations.reset, *self._numbers, seeds, offsets)
        queue, nothing = (
            library.array("", np.zeros(shape), options.precision) for shape in (self._shapes[1], (count, 0))
        )
        return library.State(motion, queue, memory[0] if memory else nothing, counters), self._cut(observation)

    def _advance(self, state: State, action: Any) -> tuple[Any, ...]:
        library, (motion, queue, memory, counters) = self._library, state
        has_memory, is_delayed = memory.shape[-1] > 0, queue.shape[1] > 0
        inputs = [*self._numbers, *(part for part in (motion, memory, counters) if part.shape[-1]), action]
        if is_delayed:
            inputs.append(queue[:, 0])
        results = iter(library.call(self._operations.step, *inputs))
        motion, memory = next(results), next(results) if has_memory else memory
        counters, observation = next(results), next(results)
        if is_delayed:
            queue = library.xp.concatenate([queue[:, 1:], next(results)[:, None]], 1)
        final, reward, cost = self._cut(next(results)), next(results)[:, 0], next(results)[:, 0]
        terminated, truncated, is_success, has_failed = (next(results)[:, 0] for _ in FLAGS)
        info = {"final_obs": final, "is_success": is_success, "cost": cost}
        info |= {name: self._extra(name, next(results)) for name in self.options.extra_info}
        state = library.State(motion, queue, memory, counters)
        return state, self._cut(observation), reward, terminated, truncated, info, has_failed

    def _cut(self, rows: Any) -> Any:
        return rows if None in self._slices else {key: rows[:, part] for key, part in self._slices.items()}

    def _extra(self, name: str, rows: Any) -> Any:
        labels = {"cost_terms": self._task.cost_weights, "params": self.nominal_model.params}
        if name in labels:
            return {label: rows[:, index] for index, label in enumerate(labels[name])}
        return rows[:, 0] if name == "within_tolerance" else rows


def _check_options(options: Options) -> None:
    if options.render_mode or options.observation == "pixels":
        raise ValueError("A functional env draws nothing, so it takes no render_mode and no pixels: use gym.make_vec.")
    if callable(options.reward):
        raise ValueError("A functional env takes no reward function: compute one from state.motion, or use a task's.")
    if options.autoreset_mode != AutoresetMode.SAME_STEP:
        raise ValueError("A functional env resets in the same step, so it takes no other autoreset_mode.")
