"""What a generated equations file provides."""

import functools
import hashlib
import importlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

from lagrange_envs.ops import Number, Vector

FORMAT = 2
"""The version of generated files that this release writes."""
OPTIONAL_FUNCTIONS = ("passive_forces", "input_forces", "input_matrix", "actuators", "power_limit", "body_angles", "thrusts")

Result = TypeVar("Result")
Matrix = Sequence[Vector]
_digests: dict[str, str] = {}
"""Of each module's file, as it was when the module was last run."""


class Params(Protocol):
    """The generated NamedTuple of parameters."""

    def __getattr__(self, name: str) -> Number: ...
    def __iter__(self) -> Iterator[Number]: ...
    def _asdict(self) -> dict[str, Number]: ...
    def _replace(self, **changes: Number) -> "Params": ...


class Parameter(NamedTuple):
    name: str
    default: float
    unit: str
    sign: str
    """ "positive", "nonnegative" or "any"."""
    maximum: float | None = None
    optional: bool = False
    """The `params` observation leaves it out, unless the env is made with it in `params` or `randomize`."""


class Joint(NamedTuple):
    name: str
    slides: bool
    driven: bool
    has_stops: bool
    has_friction: bool = False

    @property
    def coordinate(self) -> str:
        return f"{self.name}_{'position' if self.slides else 'angle'}"

    @property
    def is_free_hinge(self) -> bool:
        """It may turn without end. Whether a whole turn matters is for `periodic_joints` to say."""
        return not self.slides and not self.has_stops


class Input(NamedTuple):
    """A control that is no joint's effort."""

    name: str
    unit: str
    joint: int | None = None
    """For the speed of a linear actuator, the joint that it moves."""


class Equations(Protocol):
    """Functions of joint values `q`, rates `qd` and parameters `p`, all made of `Number`s in SI units."""

    __name__: str
    FORMAT: int
    OPERATIONS: int
    """Arithmetic in one call of `dynamics`."""
    JOINTS: tuple[Joint, ...]
    INPUTS: tuple[Input, ...]
    PARAMETERS: tuple[Parameter, ...]
    BODIES: tuple[str, ...]
    REFERENCE: dict[str, Any]
    """The equations in textbook form."""
    Params: Any
    resistance: Any
    """None, or `resistance(tip, p)`: the largest force with which a medium opposes a tip at (x, y)."""
    passive_forces: Any
    """None, or `passive_forces(q, qd, p)`: Q with the inputs at zero, which `dynamics` includes."""
    input_forces: Any
    """None, or `input_forces(q, qd, u, p)`: what the inputs u add to the generalised forces."""
    input_matrix: Any
    """None, or if those forces are a constant matrix times u, `input_matrix(p)`."""
    actuators: Any
    """None, or `actuators(q, p)`: each linear actuator's length, largest force and lag."""
    power_limit: Any
    """None, or `power_limit(p)`: the most that the actuators deliver together."""
    body_angles: Any
    """None, or if any body turns, `body_angles(q, p)`."""
    thrusts: Any
    """None, or `thrusts(q, qd, u, p)`: (x, y, force along x, force along y) of each point force that an input sets."""

    def damping(self, p: Params) -> Vector: ...
    def friction(self, p: Params) -> Vector: ...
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
    if (found := getattr(equations, "FORMAT", None)) not in (1, FORMAT):
        raise ValueError(
            f"{module} holds equations of format {found}, and this release reads formats 1 to {FORMAT}. "
            "Run `lagrange-envs derive` on its description."
        )
    if found == 1:  # which had no friction and no inputs
        vars(equations).update(dict.fromkeys(OPTIONAL_FUNCTIONS), INPUTS=())
        equations.friction = lambda p: [0.0] * len(equations.JOINTS)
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


def actuated_joints(equations: Equations) -> list[int]:
    """The joint of each input that is an actuator, in the inputs' order."""
    return [each.joint for each in equations.INPUTS if each.joint is not None]


def effort_owners(equations: Equations) -> list[str]:
    """The name behind each effort: the driven joints', then the inputs'."""
    return [*(joint.name for joint in equations.JOINTS if joint.driven), *(each.name for each in equations.INPUTS)]


def effort_count(equations: Equations) -> int:
    return len(effort_owners(equations))


def inputs_among(equations: Equations, efforts: Vector) -> Vector:
    return efforts[len(driven_joints(equations)) :]


def on_all_joints(equations: Equations, efforts: Vector) -> list[Number]:
    """For each joint its own entry of the efforts, or zero if it is not driven."""
    remaining = iter(efforts)
    return [next(remaining) if joint.driven else 0.0 for joint in equations.JOINTS]
