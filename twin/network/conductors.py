"""The columns with which a row of a pandapower table is described conductor by conductor.

A bus's nodes are numbered as in OpenDSS: 0 is earth, 1 to 3 are the phases a to c, and higher
numbers are neutrals.
"""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from ..core.errors import ScenarioError
from ..scenario.validation import validate

_MOST_CONDUCTORS = 24

NodeNumber = Annotated[int, Field(ge=0, le=999)]
PhaseNode = Annotated[int, Field(ge=0, le=3)]
Nodes = Annotated[list[NodeNumber], Field(min_length=1, max_length=_MOST_CONDUCTORS)]
Positive = Annotated[float, Field(gt=0)]
Matrix = list[list[float]]
Conductor = tuple[int, int]  # a bus, and one of its nodes


class _Columns(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class SeriesData(_Columns):
    """A line or an impedance. Each matrix is of its whole length."""

    from_bus: int
    to_bus: int
    from_nodes: Nodes
    to_nodes: Nodes
    r_matrix_ohm: Matrix
    x_matrix_ohm: Matrix
    c_matrix_nf: Matrix | None = None

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        size = len(self.from_nodes)
        for key in ("to_nodes", "r_matrix_ohm", "x_matrix_ohm", "c_matrix_nf"):
            value = getattr(self, key)
            rows = [value, *value] if value and key != "to_nodes" else [value]
            if value is not None and any(len(row) != size for row in rows):
                raise ScenarioError((key,), f"does not fit the {size} conductors of from_nodes")
        return self

    @property
    def conductors(self) -> list[Conductor]:
        ends = (self.from_bus, self.from_nodes), (self.to_bus, self.to_nodes)
        return [(bus, node) for bus, nodes in ends for node in nodes]


class Winding(_Columns):
    """One winding of a transformer, with a coil on each limb of the core."""

    bus: int
    coils: Annotated[list[tuple[NodeNumber, NodeNumber]], Field(min_length=1, max_length=3)]
    coil_v: Positive
    tap_pu: Positive = 1.0
    r_pu: Annotated[float, Field(ge=0)] = 0.0
    neutral_ohm: tuple[float, float] | None = None  # from the first coil's second node to earth
    earth_siemens: float = 0.0  # a susceptance from each end of each coil to earth


class Regulator(_Columns):
    """A step regulator's control, in the volts and amperes of its instrument transformers."""

    winding: int  # whose voltage it watches
    coil: int | Literal["lowest", "highest"] = 0
    set_v: Positive
    band_v: Positive
    pt_ratio: Positive
    ct_primary_a: Positive
    r_v: float = 0.0
    x_v: float = 0.0
    delay_s: Annotated[float, Field(ge=0)] = 15.0
    tap_delay_s: Annotated[float, Field(ge=0)] = 2.0


class TransformerData(_Columns):
    """A transformer. `x_pu` has the reactance between each pair of windings: 1-2, 1-3, 2-3."""

    windings: Annotated[list[Winding], Field(min_length=2, max_length=8)]
    sn_mva: Positive
    x_pu: list[float]
    core_pu: tuple[float, float] = (0.0, 0.0)  # its loss and magnetising current
    tap_winding: int | None = None
    tap_pos: float = 0.0
    tap_min: float = -16.0
    tap_max: float = 16.0
    tap_step_percent: Positive = 0.625
    regulator: Regulator | None = None

    @model_validator(mode="after")
    def _check_windings(self) -> Self:
        count, coils = len(self.windings), {len(winding.coils) for winding in self.windings}
        if len(coils) > 1:
            raise ScenarioError(("windings",), "need equally many coils")
        if len(self.x_pu) != count * (count - 1) // 2:
            raise ScenarioError(("x_pu",), "needs one value for each pair of windings")
        if (self.regulator or self.tap_winding is not None) and self.tap_winding not in range(
            count
        ):
            raise ScenarioError(("tap_winding",), f"needs a number from 0 to {count - 1}")
        if (own := self.regulator) and (
            own.winding not in range(count) or own.coil not in ("lowest", "highest", *range(*coils))
        ):
            raise ScenarioError(("regulator",), "watches a winding or a coil that is not there")
        return self

    @property
    def conductors(self) -> list[Conductor]:
        return [(w.bus, node) for w in self.windings for coil in w.coils for node in coil]

    def turns_v(self, winding: int) -> float:
        """Return a winding's coil voltage at its present tap."""
        own, steps = self.windings[winding], self.tap_pos * (winding == self.tap_winding)
        return own.coil_v * (own.tap_pu + steps * self.tap_step_percent / 100)


class LimbData(_Columns):
    """A load, sgen, storage unit or shunt, whose limbs share its power equally."""

    bus: int
    limbs: Annotated[list[tuple[PhaseNode, PhaseNode]], Field(min_length=1, max_length=3)]
    limb_v: Positive | None = None
    v_band_pu: tuple[float, float, Positive] | None = None

    @model_validator(mode="after")
    def _check_limbs(self) -> Self:
        if any(start == end for start, end in self.limbs):
            raise ScenarioError(("limbs",), "each need two different nodes")
        return self

    @property
    def conductors(self) -> list[Conductor]:
        return [(self.bus, node) for limb in self.limbs for node in limb]


PhaseData = SeriesData | TransformerData | LimbData
# The column that marks a row as per-phase, by its table.
_MARKS: dict[str, tuple[str, type[PhaseData]]] = {
    **dict.fromkeys(("line", "impedance"), ("from_nodes", SeriesData)),
    **dict.fromkeys(("trafo", "trafo3w"), ("windings", TransformerData)),
    **dict.fromkeys(("load", "sgen", "storage", "shunt"), ("limbs", LimbData)),
}
MARK_COLUMNS = {kind: column for kind, (column, _) in _MARKS.items()}


def read_phase_data(table: str, value_of: Callable[[str], Any]) -> PhaseData | None:
    """Return a row's per-phase columns, checked, or None if it is an ordinary one."""
    column, kind = _MARKS.get(table, ("", None))
    if kind is None or value_of(column) is None:
        return None
    data = validate(kind, {key: x for key in kind.model_fields if (x := value_of(key)) is not None})
    if not any(node for _, node in data.conductors):
        raise ScenarioError((column,), "joins nothing but earth")
    return data
