"""What every control law takes and gives, and the registry of laws."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple, TypeVar

from ....core.errors import InputError
from ....core.registry import Registry
from ....scenario.fields import Section
from ....scenario.set_points import add_set_points
from ....simd.layout import Struct
from ....simd.values import Phasor, Triple, clip, kernel, parts, phasor
from ....solver.state import SolverState
from ..state import InverterState
from .ripple import Reaction, Ripples

VOLTAGE_FILTER_S = 0.01  # of an inverter's `v_slow`


class Feedback(NamedTuple):
    """Measurements in pu of the rating, in the rotor's frame."""

    v: Phasor  # at the filter
    i: Phasor  # of the bridge
    v_bus: Phasor
    power: Phasor  # P + jQ into the bus
    wanted: Phasor  # its set-point, after the microgrid controller and the DC side's limits


@kernel
def wanted_power(unit: InverterState) -> Phasor:
    more_p, more_q = parts(phasor(unit.p_offset, unit.q_offset) + unit.dither)
    p = clip(unit.keep * unit.p_w * unit.per_va + more_p, unit.p_floor, unit.p_ceiling)
    return phasor(p, unit.q_var * unit.per_va + more_q)


class OperatingPoint(NamedTuple):
    """The steady state at t = 0, in pu and the stationary frame.

    Each value is an array over (lane, inverter), for the inverters that have this law.
    """

    v: Any  # at the filter
    i: Any  # of the bridge
    i_negative: Any  # the negative sequence's part of that
    power: Any  # P + jQ into the bus
    speed: Any  # pu above nominal
    modulation: Any  # the phasor of leg a's reference
    z_transformer: Any  # with any grid-side inductor
    step_error: Any  # the inductor's stepped impedance over its true one, less 1
    step_s: float
    f_hz: float  # nominal
    setting: Callable[[str], Any]  # returns any numeric setting of the inverter or the law

    @property
    def z_virtual(self) -> Any:
        """The virtual impedance of the inverter's settings."""
        return self.setting("virtual_r_pu") + 1j * self.setting("virtual_x_pu")


class LawState(Struct):
    """The base of a law's own state."""

    inverter: int


class ControlLaw:
    """A way to control an inverter, which a scenario chooses as its `control`.

    A subclass gives `name`, `State`, `start` and `step`. `Settings` holds any keys that it adds to
    an inverter's, and `set_points` names the fields of its state or the inverter's that can be set.
    """

    name: ClassVar[str]
    Settings: ClassVar[type[Section]] = Section
    State: ClassVar[type[LawState]]
    set_points: ClassVar[tuple[str, ...]] = ("p_w", "q_var")
    # It can lead an island, and settles on the droops `droop_pu` and `q_droop_pu`.
    is_forming: ClassVar[bool] = False
    # It sets the bridge's voltage with no feedback, so it has no current limit.
    is_open_loop: ClassVar[bool] = False
    takes_grid_code: ClassVar[bool] = False  # only a law whose State is `GridFollowingState` can
    # In rad/s, with which it follows a set-point if it is not forming.
    power_bandwidth: ClassVar[float] = 40.0
    # It does no more than `follow_set_point`, as an H-bridge can. A subclass does not inherit this.
    is_plain_following: ClassVar[bool] = False

    @classmethod
    def holds_voltage(cls) -> bool:
        return cls.is_forming or cls.is_open_loop

    @staticmethod
    def start(point: OperatingPoint) -> Mapping[Any, Any]:
        """Return the fields with which `step` holds the operating point.

        They are those of `State`, and the inverter's `rotor`.
        """
        raise NotImplementedError

    @staticmethod
    def step(state: SolverState, unit: InverterState, own: Any, fed: Feedback) -> Triple:
        """A kernel: advance the unit's rotor and `own`, and return the three legs' references."""
        raise NotImplementedError

    @classmethod
    def set_point_fields(cls, changes: Mapping[str, float]) -> dict[Any, Any]:
        """Return the fields that hold these set-points."""
        return {cls.State.field(key) or InverterState.field(key): x for key, x in changes.items()}

    @staticmethod
    def negative_impedance_pu(z_virtual: Any, z_filter: Any) -> Any:
        """Return what it shows a negative-sequence voltage, or None if it draws no current."""
        return None

    @staticmethod
    def react(point: OperatingPoint, fed: Ripples) -> Reaction:
        """Return `step` to first order, if it uses `track_current`, to start under unbalance.

        It takes the place of `negative_impedance_pu`, and a subclass does not inherit it.
        """
        raise NotImplementedError

    @staticmethod
    def inertia_s(inertia_s: float, per_droop: float) -> float:
        """Return the inertia constant H that it acts with, given its settings."""
        return 0.0


LAWS = Registry[type[ControlLaw]]("control law", "gridtwin.twin.components")
Law = TypeVar("Law", bound=type[ControlLaw])


def register_control_law(law: Law) -> Law:
    """Add a subclass of `ControlLaw`, which any inverter can then have. Use it as a decorator."""
    if not (isinstance(law, type) and issubclass(law, ControlLaw)):
        raise InputError(f"{law!r} is no subclass of ControlLaw")
    for key in ("name", "State"):
        if not hasattr(law, key):
            raise InputError(f"{law.__name__} needs a {key}")
    if None in law.set_point_fields(dict.fromkeys(law.set_points, 0.0)):
        raise InputError(f"{law.State.__name__} needs a field for each of its law's set_points")
    add_set_points(law.set_points, law.Settings)
    LAWS.add(law.name, law, register_control_law)
    return law
