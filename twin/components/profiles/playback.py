"""A recorded voltage played into an external grid."""

import cmath
import math
from pathlib import Path

import numpy as np

from ...core.errors import InputError, Place, ScenarioError
from ...io.channels import LINE_VOLTAGES
from ...io.reading import read_recording
from ...io.record import Record
from ...io.tables import Values
from ...network.modes import CLARKE
from ...network.network import Network
from ...network.rows import Row
from ...scenario.changes import Grid
from ...scenario.document import Document
from ...scenario.schema import BaseScenario
from .curves import Curve

_PHASE_VOLTAGES = ("va_v", "vb_v", "vc_v")
_STIFF_AMPERES = 1e6  # the record already holds the drop in the real grid
_STIFF_RX = 1.0
_FEWEST_SAMPLES_A_CYCLE = 4
_START_PU = (0.5, 1.5)
_START_CYCLES = (0.9, 1.1)
_MOST_KEPT = 100


class Playbacks:
    """Reads each file once, and gives equal draws the same network, so that they share lanes."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._records: dict[object, Record] = {}
        self._bound: dict[object, tuple[Network, Curve]] = {}

    def bind(self, scenario: BaseScenario, network: Network) -> tuple[Network, tuple[Curve, ...]]:
        """Return the network with each played grid at its first voltage, and the grids' curves."""
        curves: list[Curve] = []
        for row, grid in enumerate(scenario.grids):
            if grid.recording is None:
                continue
            place, times = ("grids", row), (scenario.duration_s, scenario.solver_step_s)
            source = _source(network, grid, place)
            is_stiff = not any(x.s_sc_va and _acts_on(x, source, network) for x in scenario.grids)
            key = network, row, grid.model_dump_json(exclude={"s_sc_va", "rx"}), times, is_stiff
            if key not in self._bound:
                if len(self._bound) > _MOST_KEPT:
                    self._bound = {}
                try:
                    record = self._record(
                        self._document.origin_of((*place, "recording")).folder, grid
                    )
                    self._bound[key] = _played(network, source, grid, record, is_stiff, *times)
                except InputError as error:
                    raise ScenarioError((*place, "recording"), str(error)) from None
            network, curve = self._bound[key]
            curves.append(curve)
        return network, tuple(curves)

    def _record(self, folder: Path, grid: Grid) -> Record:
        key = folder / str(grid.recording), grid.channels, grid.encoding, grid.table
        if key not in self._records:
            self._records[key] = read_recording(*key[:2], encoding=grid.encoding, table=grid.table)
        return self._records[key]


def _source(network: Network, grid: Grid, place: Place) -> Row:
    found = [row for row in network.rows("ext_grid") if row.in_service]
    if grid.ext_grid is not None:
        named = network.find("ext_grid", grid.ext_grid, (*place, "ext_grid"))
        found = [row for row in found if row is named]
    if len(found) != 1:
        raise ScenarioError(place, "a recording needs ext_grid to name one grid in service")
    if found[0].get("is_played"):
        raise ScenarioError(place, f"{found[0]} already follows a recording")
    return found[0]


def _acts_on(grid: Grid, source: Row, network: Network) -> bool:
    return grid.ext_grid is None or network.find("ext_grid", grid.ext_grid) is source


def _played(
    network: Network,
    source: Row,
    grid: Grid,
    record: Record,
    is_stiff: bool,
    duration_s: float,
    step_s: float,
) -> tuple[Network, Curve]:
    omega = 2 * math.pi * network.f_hz
    volts = 1e3 * network.find("bus", source.buses[0]).positive("vn_kv")
    t_s, modes = _excerpt(record, grid.start_s, duration_s, network.f_hz)
    modes *= volts / (grid.nominal_v or volts)
    start_pu = _first_phasor(record, t_s, modes, omega) / volts
    if not _START_PU[0] < abs(start_pu) < _START_PU[1]:
        found_v = abs(start_pu) * (grid.nominal_v or volts)
        raise InputError(
            f"{record.path}: starts at {found_v:.4g} V between lines, where "
            f"{grid.nominal_v or volts:g} V is nominal; give the record's own as nominal_v"
        )
    # The source changes only at the solver's steps, so move the samples onto those.
    steps = np.append(np.round(t_s / step_s).clip(min=0), math.ceil(duration_s / step_s))
    corners_s = np.unique(steps) * step_s
    arcs = _arcs(t_s, modes, omega)[np.searchsorted(t_s[1:-1], corners_s)]
    turn = omega * corners_s[:, None]
    at_corners = arcs[:, 0] * np.cos(turn) + arcs[:, 1] * np.sin(turn)
    values: dict[str, float | None] = {
        "vm_pu": abs(start_pu),
        "va_degree": math.degrees(cmath.phase(start_pu)),
        "is_played": True,
    }
    if is_stiff:
        s_sc_mva = math.sqrt(3) * volts * _STIFF_AMPERES / 1e6
        values |= {"s_sc_max_mva": s_sc_mva, "rx_max": _STIFF_RX, "r0x0_max": None, "x0x_max": 1.0}
    curve = Curve(corners_s[:-1], _arcs(corners_s, at_corners, omega), volts, source.element)
    # A generator on that bus cannot hold another voltage.
    beside = (row.element for row in network.rows("gen") if row.buses == source.buses)
    changes = {element: {"vm_pu": values["vm_pu"]} for element in beside}
    return network.changed(changes | {source.element: values}), curve


def _excerpt(
    record: Record, start_s: float, duration_s: float, f_hz: float
) -> tuple[Values, Values]:
    """Return the run's samples, and their voltages over (sample, mode)."""
    t_s, needed_s = record.t_s - start_s, max(duration_s, 1 / f_hz)
    if t_s[-1] < needed_s - 1e-9:
        raise InputError(
            f"{record.path}: spans {record.duration_s:g} s, "
            f"but the run needs {start_s + needed_s:g} s"
        )
    used = slice(np.searchsorted(t_s, 1e-9) - 1, np.searchsorted(t_s, needed_s - 1e-9) + 1)
    if record.has("vab_v") and not record.has("va_v"):
        lines = record.read_all(LINE_VOLTAGES)[:, used]
        phases = (lines - np.roll(lines, 1, axis=0)) / 3
    else:
        phases = record.read_all(_PHASE_VOLTAGES)[:, used]
    t_s = t_s[used]
    is_sparse = np.diff(t_s, append=t_s[-1]) * f_hz * _FEWEST_SAMPLES_A_CYCLE > 1 + 1e-9
    for k in np.flatnonzero(is_sparse | np.isnan(phases).any(axis=0))[:1]:
        raise InputError(
            f"{record.path}: at {t_s[k] + start_s:g} s it has a gap, "
            f"or fewer than {_FEWEST_SAMPLES_A_CYCLE} samples a cycle"
        )
    return t_s, (CLARKE @ phases).T


def _first_phasor(record: Record, t_s: Values, modes: Values, omega: float) -> complex:
    """Return the positive sequence of the first cycle, from which the power flow starts."""
    count = int(np.searchsorted(t_s, t_s[0] + 2 * math.pi / omega - 1e-9)) + 1
    angle, vector = omega * t_s[:count], modes[:count, 0] + 1j * modes[:count, 1]
    cycles = np.angle(vector[1:] * vector[:-1].conj()).sum() / np.ptp(angle)
    if not _START_CYCLES[0] < cycles < _START_CYCLES[1]:
        found_hz, f_hz = np.array([abs(cycles), 1]) * omega / (2 * math.pi)
        order = "a-c-b" if cycles < 0 else "a-b-c"
        raise InputError(
            f"{record.path}: starts at {found_hz:.3g} Hz in the order {order}, "
            f"but the network needs {f_hz:g} Hz in the order a-b-c"
        )
    sequences = np.exp(1j * np.outer(angle, [1, -1]))
    return complex(np.linalg.lstsq(sequences, vector)[0][0])


def _arcs(t_s: Values, modes: Values, omega: float) -> Values:
    """Join each two samples by a sinusoid of nominal frequency, which a chord would flatten.

    Return the factors of cos(ωt) and sin(ωt), over (interval, factor, mode).
    """
    cos, sin = np.cos(omega * t_s)[:, None], np.sin(omega * t_s)[:, None]
    before, after = modes[:-1], modes[1:]
    factors = [before * sin[1:] - after * sin[:-1], after * cos[:-1] - before * cos[1:]]
    return np.asarray(np.stack(factors, axis=1) / np.sin(omega * np.diff(t_s))[:, None, None])
