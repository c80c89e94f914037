"""A batch in the form of stable-baselines3's `VecEnv`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import compress
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvObs, VecEnvStepReturn

from lagrange_envs.envs.base import info_of_env
from lagrange_envs.envs.vector import LagrangeVectorEnv, unmasked
from lagrange_envs.episode.options import MAX_ENVS
from lagrange_envs.errors import check_integer, check_mapping
from lagrange_envs.sb3 import members
from lagrange_envs.specs import find_spec, wrapper_names


def make_vec_env(id: str, n_envs: int = 1, seed: int | None = None, **options: Any) -> "LagrangeVecEnv":
    """`n_envs` envs with the options of `gym.make_vec`. At the first reset env i takes `seed` + i."""
    spec = find_spec(id)
    if spec.additional_wrappers:
        raise ValueError(
            f"{spec.id} is registered with additional_wrappers ({wrapper_names(spec)}), which a batch cannot take: "
            "use a DummyVecEnv of gym.make's envs."
        )
    count = check_integer("n_envs", n_envs, 1, MAX_ENVS)
    options.setdefault("autoreset_mode", "same_step")
    batch: Any = gymnasium.make_vec(spec, count, **options)
    venv = LagrangeVecEnv(batch)
    venv.seed(None if seed is None else check_integer("seed", seed, 0, 2**64 - 1))
    return venv


class LagrangeVecEnv(VecEnv):
    """Gives the results of a `DummyVecEnv` of single envs, from one compiled call a step.

    `batch` is the Gymnasium vector env underneath, for what concerns all envs at once, such as `snapshot`.
    """

    def __init__(self, batch: LagrangeVectorEnv) -> None:
        if not isinstance(batch, LagrangeVectorEnv) or batch.autoreset_mode != AutoresetMode.SAME_STEP:
            raise ValueError("A VecEnv needs an unwrapped native batch with autoreset_mode='same_step'.")
        self.batch, self.spec = batch, batch.spec
        self._attributes: defaultdict[int, dict[str, Any]] = defaultdict(dict)
        super().__init__(batch.num_envs, batch.single_observation_space, batch.single_action_space)
        self.metadata = {name: value for name, value in batch.metadata.items() if name != "autoreset_mode"}

    def reset(self) -> VecEnvObs:
        if any(self._options):
            observations = self._reset_with_options()
        else:
            observations, info = self.batch.reset(seed=self._seeds)
            self._note_resets(info, range(self.num_envs))
        self._reset_seeds()
        self._reset_options()
        return observations

    def _reset_with_options(self) -> VecEnvObs:
        """One masked reset for each set of keys, since a batch's options apply to all the envs that it resets."""
        if len(self._options) != self.num_envs:
            raise ValueError(f"set_options needs one dict or {self.num_envs}, not {len(self._options)}.")
        wishes = [check_mapping("reset's options", wish, ("state", "goal")) for wish in self._options]
        keys = [tuple(sorted(key for key in wish if wish[key] is not None)) for wish in wishes]
        if not hasattr(self.batch, "episode_id"):  # the first reset takes no mask
            self.batch.reset(seed=self._seeds)
        for group in dict.fromkeys(keys):
            mask = np.array([own == group for own in keys])
            rows = [wishes[env if chosen else mask.argmax()] for env, chosen in enumerate(mask)]
            options = {key: [row[key] for row in rows] for key in group}
            observations, info = self.batch.reset(seed=self._seeds, options=options | {"reset_mask": mask})
            self._note_resets(info, np.flatnonzero(mask))
        return observations

    def _note_resets(self, info: Mapping[str, Any], envs: Iterable[int]) -> None:
        if extras := self._extras(info):
            for env in envs:
                self.reset_infos[env] = info_of_env(extras, env)

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, terminated, truncated, info = self.batch.step(self._actions)
        dones = terminated | truncated
        # Fresh dicts, because wrappers write into them and replay buffers keep them.
        infos: list[dict[str, Any]] = [{"TimeLimit.truncated": False} for _ in range(self.num_envs)]
        if extras := self._extras(info):
            for env in np.flatnonzero(~dones).tolist():
                infos[env] |= info_of_env(extras, env)
        if "final_info" in info:
            self._note_resets(info, np.flatnonzero(dones))
            final = info["final_info"]
            extras = self._extras(final)
            # An episode that max_episode_steps cut short has no verdict, but VecMonitor needs one for each.
            solved = final.get("is_success", np.zeros(self.num_envs, bool))
            for env in np.flatnonzero(dones).tolist():
                infos[env] = info_of_env(extras, env) | {
                    "TimeLimit.truncated": not terminated[env],
                    "terminal_observation": info["final_obs"][env],
                    "is_success": solved.item(env),
                }
        return observations, rewards.astype(np.float32), dones, infos

    def _extras(self, info: Mapping[str, Any]) -> dict[str, Any]:
        """What `extra_info` asked for, with a row for each env."""
        return unmasked({name: info[name] for name in self.batch.options.extra_info if name in info})

    def get_images(self) -> Sequence[np.ndarray | None]:
        return self.env_method("render")

    def close(self) -> None:
        self.batch.close()

    def has_attr(self, attr_name: str) -> bool:
        return all(self._has_wrapper_attr(self._chosen(None), attr_name))

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        envs = self._chosen(indices)
        if any(attr_name in self._attributes.get(env, ()) for env in envs):
            try:
                return [self._attributes[env][attr_name] for env in envs]
            except KeyError:
                raise AttributeError(f"Only some of these envs have {attr_name!r}.") from None
        return members.attribute(self.batch, attr_name, envs)

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Keeps a note of the caller's own. What the simulation would ignore is refused."""
        batch = self.batch
        if attr_name in (*dir(batch), *vars(batch.options), *batch.nominal_model.params, "params"):
            raise ValueError(
                f"set_attr cannot change {attr_name!r}: use env_method('set_params', ...) for parameters, "
                "env_method('set_options', ...) for options, or set_options and reset for a state or goal."
            )
        for env in self._chosen(indices):
            self._attributes[env][attr_name] = value

    def env_method(
        self, method_name: str, *method_args: Any, indices: VecEnvIndices = None, **method_kwargs: Any
    ) -> list[Any]:
        own: dict[str, Callable[..., list[Any]]] = {
            "has_wrapper_attr": self._has_wrapper_attr,
            "get_wrapper_attr": self._get_wrapper_attr,
            "set_wrapper_attr": self._set_wrapper_attr,
        }
        method = own.get(method_name) or members.method(self.batch, method_name)
        return method(self._chosen(indices), *method_args, **method_kwargs)

    def env_is_wrapped(self, wrapper_class: type[gymnasium.Wrapper], indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._chosen(indices)]

    def _has_wrapper_attr(self, envs: list[int], name: str) -> list[bool]:
        shared = self.batch.has_wrapper_attr(name)
        return [shared or name in self._attributes.get(env, ()) for env in envs]

    def _get_wrapper_attr(self, envs: list[int], name: str) -> list[Any]:
        return self.get_attr(name, envs)

    def _set_wrapper_attr(self, envs: list[int], name: str, value: Any, *, force: bool = True) -> list[bool]:
        taken = [force or present for present in self._has_wrapper_attr(envs, name)]
        if any(taken):
            self.set_attr(name, value, list(compress(envs, taken)))
        return taken

    def _chosen(self, indices: VecEnvIndices) -> list[int]:
        return [range(self.num_envs)[index] for index in self._get_indices(indices)]
