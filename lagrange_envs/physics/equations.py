"""What a generated equations file provides."""

import functools
import hashlib
import importlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

from lagrange_envs.ops import Number, Vector

FORMAT = 1
"""The version of generated files that this release writes and reads."""

Result = TypeVar("Result")
Matrix = Sequence[Vector]
_digests: dict[str, str] = {}
"""Of each module's file, as it was when the module was last run."""


class Params(Protocol):
    """The generated NamedTuple of parameters."""

    def __getattr__(self, name: str) -> Number: ...
    def __iter__(self) -> Iterator[Number]: ...
    def _asdict(self) -> dict[str, Number]: ...


class Parameter(NamedTuple):
    name: str
    default: float
    unit: str
    sign: str
    """ "positive", "nonnegative" or "any"."""
    maximum: float | None = None


class Joint(NamedTuple):
    name: str
    slides: bool
    driven: bool
    has_stops: bool

    @property
    def coordinate(self) -> str:
        return f"{self.name}_{'position' if self.slides else 'angle'}"

    @property
    def is_free_hinge(self) -> bool:
        """It may turn without end. Whether a whole turn matters is for `periodic_joints` to say."""
        return not self.slides and not self.has_stops


class Equations(Protocol):
    """Functions of joint values `q`, rates `qd` and parameters `p`, all made of `Number`s in SI units."""

    __name__: str
    FORMAT: int
    OPERATIONS: int
    """Arithmetic in one call of `dynamics`."""
    JOINTS: tuple[Joint, ...]
    PARAMETERS: tuple[Parameter, ...]
    BODIES: tuple[str, ...]
    REFERENCE: dict[str, Any]
    """The equations in textbook form."""
    Params: Any
    resistance: Any
    """None, or `resistance(tip, p)`: the largest force with which a medium opposes a tip at (x, y)."""

    def damping(self, p: Params) -> Vector: ...
    def effort_limits(self, p: Params) -> Vector: ...
    def speed_ranges(self, p: Params) -> Vector: ...
    def joint_ranges(self, p: Params) -> Matrix: ...
    def dynamics(self, q: Vector, qd: Vector, p: Params) -> tuple[Matrix, Vector]: ...
    def accelerations(self, q: Vector, qd: Vector, tau: Vector, p: Params) -> Vector: ...
    def mass_matrix(self, q: Vector, p: Params) -> Matrix: ...
    def coriolis_matrix(self, q: Vector, qd: Vector, p: Params) -> Matrix: ...
    def gravity_forces(self, q: Vector, p: Params) -> Vector: ...
    def stiffness(self, q: Vector, p: Params) -> Matrix: ...
    def potential_energy(self, q: Vector, p: Params) -> Number: ...
    def energy(self, q: Vector, qd: Vector, p: Params) -> Number: ...
    def tip_position(self, q: Vector, p: Params) -> Vector: ...
    def tip_jacobian(self, q: Vector, p: Params) -> Matrix: ...
    def body_points(self, q: Vector, p: Params) -> tuple[Matrix, Matrix]: ...


def load_equations(module: str) -> Equations:
    equations: Any = importlib.import_module(module)
    refresh_equations(equations)
    if (found := getattr(equations, "FORMAT", None)) != FORMAT:
        raise ValueError(
            f"{module} holds equations of format {found}, and this release reads format {FORMAT}. "
            "Run `lagrange-envs derive` on its description."
        )
    return equations


def refresh_equations(equations: Any) -> None:
    """Runs the module again if it has been derived again, since a second `import` would do nothing.

    On first sight there is no telling what the import read, so it is run again then too.
    """
    path = Path(getattr(equations, "__file__", None) or "")
    if not path.is_file():
        return
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    if digest != source_digest(equations):
        equations.__loader__.exec_module(equations)
        _digests[equations.__name__] = digest


def source_digest(equations: Equations) -> str:
    """Changes whenever the system is derived again with another result."""
    return _digests.get(equations.__name__, "")


def cached_by_equations(function: Callable[..., Result]) -> Callable[..., Result]:
    """Remembers `function(equations, *hashables)`, until the equations' module is reloaded."""

    @functools.lru_cache(maxsize=4096)
    def remembered(version: Any, *arguments: Any) -> Result:
        return function(*arguments)

    return functools.wraps(function)(lambda equations, *rest: remembered(equations.Params, equations, *rest))


def state_names(equations: Equations) -> tuple[str, ...]:
    joints = equations.JOINTS
    return (*(joint.coordinate for joint in joints), *(f"{joint.name}_velocity" for joint in joints))


def driven_joints(equations: Equations) -> list[int]:
    return [index for index, joint in enumerate(equations.JOINTS) if joint.driven]


def on_all_joints(equations: Equations, efforts: Vector) -> list[Number]:
    """One entry for each joint from one for each driven joint, with zero for the rest."""
    remaining = iter(efforts)
    return [next(remaining) if joint.driven else 0.0 for joint in equations.JOINTS]
