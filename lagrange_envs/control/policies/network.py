"""A trained feed-forward policy as plain arrays, and its file: an .npz archive that holds no pickle."""

import json
import zipfile
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from gymnasium.vector import VectorEnv
from numpy.typing import NDArray

from lagrange_envs.errors import check_choice
from lagrange_envs.files import replacing

FORMAT = 1
HEADER = "lagrange_envs_policy"
"""The archive's entry that holds, as JSON, everything but the arrays."""

MOST_ROWS = 1024
"""At a time. Larger arrays leave the cache, and are paged in anew at each call."""
FLOAT32_MAX = np.finfo(np.float32).max

Floats32 = NDArray[np.float32]
ACTIVATIONS: dict[str, Callable[[Floats32], Floats32]] = {
    "Tanh": np.tanh,
    "ReLU": lambda x: np.maximum(x, 0),
    "LeakyReLU": lambda x: np.maximum(x, 0.01 * x),
    "ELU": lambda x: np.where(x > 0, x, np.expm1(np.minimum(x, 0))),
    "SiLU": lambda x: x * (1 + np.tanh(x / 2)) / 2,
}
"""By the names of torch's modules, with their default settings."""


def interface_of(env: Any) -> dict[str, Any]:
    """What gives an env's observations and actions their meaning, in the form that JSON gives it back."""
    options = env.options
    described = {
        "system": env.system.name,
        "task": options.task,
        "observation_names": env.observation_names,
        "action": options.action,
        "action_levels": options.action_levels,
        "action_names": env.action_names,
        "dt": options.dt,
    }
    return json.loads(json.dumps(described))


def single_spaces(env: Any) -> tuple[Any, Any]:
    """The observation and action spaces of an env, or of each env in a batch."""
    if isinstance(env, VectorEnv):
        return env.single_observation_space, env.single_action_space
    return env.observation_space, env.action_space


def upgraded_space(space: Space) -> Space:
    """A saved model's space as its env has it now. Release 0.1.0 gave float32's maximum for an infinite bound."""
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(key, upgraded_space(part)) for key, part in space.items()])
    if not isinstance(space, spaces.Box) or space.dtype != np.float32:
        return space
    low = np.where(space.low == -FLOAT32_MAX, -np.inf, space.low)
    high = np.where(space.high == FLOAT32_MAX, np.inf, space.high)
    return spaces.Box(low, high)


@dataclass(frozen=True, eq=False)
class Network:
    """Standardises k inputs, clips them, and passes them through its layers."""

    interface: Mapping[str, Any]
    """That of the env it was trained on."""
    layers: list[str]
    """Each "Linear" or one of `ACTIVATIONS`."""
    arrays: Mapping[str, NDArray[Any]]
    """`mean`, `deviation` and `clip` (k,); for Linear layer i, `weight_i` (in, out) and `bias_i` (out,);
    and unless actions are discrete, their bounds `low` and `high` (m,)."""

    def __call__(self, inputs: NDArray[Any]) -> NDArray[Any]:
        """From inputs (…, k), float32 actions (…, m), or for discrete actions the best one (…,)."""
        if inputs.ndim > 1 and len(inputs) > MOST_ROWS:
            return np.concatenate(
                [self(inputs[start : start + MOST_ROWS]) for start in range(0, len(inputs), MOST_ROWS)]
            )
        arrays = self.arrays
        x = ((inputs - arrays["mean"]) / arrays["deviation"]).clip(-arrays["clip"], arrays["clip"])
        x = x.astype(np.float32)
        for index, layer in enumerate(self.layers):
            if layer == "Linear":
                x = x @ arrays[f"weight_{index}"]
                x += arrays[f"bias_{index}"]
            else:
                x = ACTIVATIONS[layer](x)
        return x.argmax(axis=-1) if self.interface["action_levels"] else x.clip(arrays["low"], arrays["high"])

    def save(self, path: str | PathLike[str]) -> None:
        """Raises FileExistsError rather than replace a file."""
        self._check()
        header = json.dumps({"format": FORMAT, "interface": self.interface, "layers": self.layers})
        entries: dict[str, Any] = {HEADER: np.bytes_(header), **self.arrays}
        with replacing(path, exclusive=True) as draft, open(draft, "wb") as file:
            np.savez(file, **entries)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Network":
        try:
            with open(path, "rb") as file:
                return cls._from_archive(np.lib.npyio.NpzFile(file))
        except OSError as error:
            raise ValueError(f"Cannot read the policy {path}: {error.strerror or error}.") from None
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, RuntimeError) as error:
            raise ValueError(f"{path} is damaged, or is not an exported policy: {error}.") from None
        except ValueError as error:
            raise ValueError(f"Cannot use the policy {path}: {error}") from None

    @classmethod
    def _from_archive(cls, archive: Mapping[str, NDArray[Any]]) -> "Network":
        if HEADER not in archive:
            raise ValueError("it is not an exported policy. lagrange_envs.sb3.export_policy writes one.")
        header = json.loads(archive[HEADER].item())
        if header["format"] != FORMAT:
            raise ValueError(f"it has format {header['format']}, and this release reads format {FORMAT}.")
        arrays = {name: archive[name] for name in archive if name != HEADER}
        network = cls(dict(header["interface"]), header["layers"], arrays)
        network._check()
        return network

    def _check(self) -> None:
        """Every number is finite, and the layers lead from the observation to the action."""
        if not all(np.isfinite(array).all() for array in self.arrays.values()):
            raise ValueError("The network holds numbers that are not finite.")
        names, levels = self.interface["observation_names"], self.interface["action_levels"]
        size = sum(map(len, names.values())) if isinstance(names, dict) else len(names)
        shapes: dict[str, tuple[int, ...]] = dict.fromkeys(("mean", "deviation", "clip"), (size,))
        for index, layer in enumerate(self.layers):
            if layer == "Linear":
                inputs, size = size, self.arrays[f"bias_{index}"].size
                shapes |= {f"weight_{index}": (inputs, size), f"bias_{index}": (size,)}
            else:
                check_choice("layer", layer, ACTIVATIONS)
        joints = len(self.interface["action_names"])
        if not levels:
            shapes |= dict.fromkeys(("low", "high"), (joints,))
        found = {name: array.shape for name, array in self.arrays.items()}
        if found != shapes or size != (levels**joints if levels else joints):
            raise ValueError("The network's layers do not lead from the env's observation to its action.")
