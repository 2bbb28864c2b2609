"""The recipe of `short_circuits`: a feeder fed by a grid, a machine or an inverter."""

import math
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

from ...diagnosis.data.classes import HEALTHY
from ...diagnosis.data.dataset import Dataset
from ...diagnosis.data.spec import Spec
from ...diagnosis.short_circuits.rows import (
    CLASSES,
    NEWEST_CYCLES,
    POINTS,
    ROW_POINTS,
    SAG,
    stretches,
)
from ...twin.components.inverter.events import SWITCHES
from ...twin.core.arrays import Array
from ...twin.core.phases import FORTESCUE
from ...twin.core.signals import PHASE_WAVES
from ...twin.network.network import Network
from ...twin.network.rows import Element
from ...twin.scenario.fields import Section
from ...twin.simulation.recording.recording import Recording
from ..recipe import DatasetRow, Fresh, Recipe, Rng, Tree
from ..registry import register_recipe
from ..world.fittings import add_row
from .drives import log_uniform
from .probes import recorded

if TYPE_CHECKING:
    from ...diagnosis.core.diagnoser import Diagnoser

_RATING_VA, _VOLTS, _F_HZ, _DURATION_S = 100e3, 400.0, 50.0, 0.4
_OHMS = _VOLTS**2 / _RATING_VA
_LOAD_PU = 0.8
_NEAR, _FAR = 0, 1
_SOURCES, _SOURCE_SHARES = ("grid", "machine", "inverter"), (0.3, 0.45, 0.25)
_LOOKS = 12
_SETTLING_CYCLES = NEWEST_CYCLES + 0.1
_CLEARING_CYCLES = NEWEST_CYCLES + 1
# What must be named: a fall of all three voltages, or an uneven change of voltage or current.
_FALL_PU, _UNEVEN_PU, _UNEVEN_RISE = 0.08, 0.04, 1.5
# And, as by an earth-fault relay, a residual current of this share of the load's. Beside a current
# between two phases, it must also exceed the errors of the transformers.
_RESIDUAL, _ABOVE_ERRORS = 0.15, 0.05
# A single-phase load draws one too. But it is hardly felt in the voltage, and it comes with as
# much negative sequence, unless this source earths a network that others supply.
_UNFELT_PU, _FELT_PU, _SOLE_EARTH = 0.007, 0.012, 0.6
_EARTH_PU = 0.03


@register_recipe
class ShortCircuitsRecipe(Recipe):
    """Voltages and currents at a source, with any short circuit beyond it or none."""

    name = method = "short_circuits"
    world: ClassVar[Tree] = {"motor_pu": 0.15, "transformer_pu": 0.3}
    cases = 20_000

    class Settings(Section):
        """What `--set` can change in this recipe."""

        source: Literal["any", "grid", "machine", "inverter"] = "any"

    def describe(self) -> Spec:
        """Time in a row is the fundamental's angle, so the rate holds only at `f_hz`."""
        takes: Tree = {"rate_hz": _F_HZ * POINTS, "window": ROW_POINTS, "f_hz": _F_HZ}
        return Spec(classes=CLASSES, channels=PHASE_WAVES, **takes)

    def shares(self) -> Mapping[str, int]:
        return {HEALTHY: 9, "abc": 3, "ag": 2, "bg": 2, "cg": 2}

    def varied(self, tree: Tree, rng: Rng) -> Network:
        """The source is at the near bus. A grid at the far one may feed the fault too."""
        if (source := self.settings.source) == "any":
            source = rng.choice(_SOURCES, p=_SOURCE_SHARES)
        has_far_grid = rng.random() < (0.35 if source == "grid" else 0.65)
        is_solid = rng.random() < 0.55
        is_sole_earth = source != "inverter" and rng.random() < 0.4  # as a generator's star is
        line = {"length_km": log_uniform(rng, 0.05, 0.8), "x_ohm_per_km": rng.uniform(0.06, 0.4)}
        line |= {"x0_ohm_per_km": 3 * line["x_ohm_per_km"]}
        load: Tree = {"p_mw": _LOAD_PU * _RATING_VA / 1e6, "q_mvar": rng.uniform(0, 0.04)}
        load |= {
            "type": "wye" if is_solid and not is_sole_earth and rng.random() < 0.6 else "delta"
        }
        network = self.template.network_of(tree).changed(
            {
                Element("line", 0): line,
                Element("load", 0): load,
                Element("ext_grid", 0): _grid(is_solid or is_sole_earth, rng)
                | {"in_service": source == "grid"},
            }
        )
        if has_far_grid:
            angle = {"va_degree": rng.uniform(-2, 2) * line["length_km"]}
            far = _grid(is_solid, rng) | ({"x0x_max": 1e4} if is_sole_earth else {})
            add_row(network, "ext_grid", bus=_FAR, **far, **angle)
        if source == "machine":
            machine = {"sn_mva": _RATING_VA / 1e6, "xdss_pu": rng.uniform(0.08, 0.3)}
            machine |= {"p_mw": 0.09 * rng.uniform(0.1, 1), "vm_pu": 1.0}
            machine["vm_pu"] += (
                has_far_grid * line["length_km"] * (machine["p_mw"] + 0.02 * rng.normal())
            )
            is_earthed = is_sole_earth or not has_far_grid or (is_solid and rng.random() < 0.3)
            add_row(network, "gen", bus=_NEAR, slack=is_earthed, **machine)
        return network

    def draw_case(self, label: str, tree: Tree, rng: Rng) -> DatasetRow:
        network: Network = tree["network"]
        supplies = [row.element for row in network.supplies()]
        own = next((x for x in supplies if network[x].buses[0] == _NEAR), None)
        has_grid = any(x.kind == "ext_grid" for x in supplies)
        tree |= {"duration_s": _DURATION_S, "inverters": []}
        tree["loads"] = [{"load": 0, "scale": (load := log_uniform(rng, 0.05, 1.0))}]
        if own is None or (
            own.kind == "ext_grid" and network[Element("load", 0)].get("type") == "wye"
        ):
            tree["inverters"] = [_inverter(_FAR if own else _NEAR, has_grid, load, rng)]
        tree["sensors"] = [tree["sensors"][0] | {"ext_grid": None}]
        tree["sensors"][0] |= {own.kind: own.key} if own else {"inverter": "inv"}
        onset_s = rng.uniform(0.07, 0.13)
        until_s = onset_s + rng.uniform(0.05, 0.2) if rng.random() < 0.5 else math.inf
        if label == SAG and not has_grid:
            label = HEALTHY
        if label == HEALTHY:
            events, until_s = [_normal(tree, load, has_grid, rng)], math.inf
        elif label == SAG:
            phases = str(rng.choice(["a", "b", "c", "ab", "bc", "ca", "abc", "abc", "abc"]))
            events = [{"type": "grid_sag", "v_pu": rng.uniform(0, 0.85), "phases": phases}]
        else:
            events = _short_circuit(label, network, bool(tree["inverters"]) and not own, rng)
        tree["events"] = [
            event
            | {"at_s": onset_s + k * rng.uniform(0, 0.003)}
            | {"until_s": min(until_s, 2 * _DURATION_S)}
            for k, event in enumerate(events)
        ]
        return {"label": label, "onset_s": onset_s, "until_s": until_s}

    def cut(self, recording: Recording, case: DatasetRow, rng: Rng) -> Iterator[DatasetRow]:
        rate_hz, label = self.rate_of("relay"), case["label"]
        period = rate_hz / _F_HZ
        onset, until = case["onset_s"] * rate_hz, case.pop("until_s") * rate_hz
        waves, true = (
            np.stack([recording.read(f"relay.{name}", truth) for name in PHASE_WAVES])
            for truth in (False, True)
        )
        last = waves.shape[1] - 1
        nows = np.minimum(onset + period * np.exp(rng.uniform(-0.7, 2.7, _LOOKS)) - 20, last)
        pasts = rng.uniform(period, onset, _LOOKS)
        is_late = rng.random(_LOOKS) < (0.4 if label == HEALTHY else 0.15)  # no past was kept
        pasts[is_late] = np.maximum(nows - 2.5 * period, period)[is_late]
        x, stride = recorded(waves, period, rng)
        seen = period / stride * (1 + rng.normal(0, log_uniform(rng, 0.001, 0.012)))
        ends = (np.minimum(at / stride, x.shape[1] - 1)[None] for at in (pasts, nows))
        parts = [
            stretches(x[None], at, seen, n)[0]
            for at, n in zip(ends, (1, NEWEST_CYCLES), strict=True)
        ]
        before, *phasors = _sequences(true, np.array([onset, *nows]), period)
        for row, past, now, during in zip(np.dstack(parts), pasts, nows, phasors, strict=True):
            names = _acceptable(label, before, during, has_past=past <= onset)
            if now < onset + _SETTLING_CYCLES * period:
                names = [HEALTHY, *names] if now > onset else [HEALTHY]
            elif now > until + _CLEARING_CYCLES * period:
                is_back = abs(abs(during[0, 1] / before[0, 1]) - 1) < _FALL_PU / 2
                names = [HEALTHY] if is_back else [HEALTHY, SAG, *names]
            elif now > until:
                names = [HEALTHY, *names]
            # Only training has a use for rows with several right answers.
            if case["split"] == "train" or len(set(names)) == 1:
                bits = sum({1 << CLASSES.index(name) for name in names})
                yield {"x": row, "label": names[0], "acceptable": bits}

    def conditions(self, fresh: Fresh, model: "Diagnoser") -> Iterator[tuple[str, Dataset]]:
        for source in _SOURCES:
            yield source, fresh(source=source)


def _grid(is_solid: bool, rng: Rng) -> Tree:
    grid = {"s_sc_max_mva": _RATING_VA / 1e6 * log_uniform(rng, 5, 100)}
    grid |= {"rx_max": log_uniform(rng, 0.08, 2)}
    if is_solid:
        return grid | {"x0x_max": rng.uniform(0.4, 2.9), "r0x0_max": grid["rx_max"]}
    return grid | {"x0x_max": log_uniform(rng, 3, 100), "r0x0_max": log_uniform(rng, 0.3, 30)}


def _inverter(bus: int, has_grid: bool, load: float, rng: Rng) -> Tree:
    unit: Tree = {"name": "inv", "bus": bus, "rating_va": _RATING_VA}
    unit |= {"current_limit_pu": rng.uniform(1.1, 2)}
    if not has_grid:
        return unit | {"transformer": True, "p_w": load * _LOAD_PU * _RATING_VA}
    kinds = [("vsg", True), ("vsg", False), ("grid_following", False)]
    control, has_transformer = kinds[rng.integers(len(kinds))]
    power = {"p_w": _RATING_VA * rng.uniform(-0.3, 0.9), "q_var": _RATING_VA * rng.normal(0, 0.1)}
    return unit | power | {"control": control, "transformer": has_transformer}


def _normal(tree: Tree, load: float, has_grid: bool, rng: Rng) -> Tree:
    """Return something that happens to a feeder and is no short circuit."""
    step = max(load + rng.uniform(-0.7, 0.7), 0) / load if rng.random() < 0.8 else 0
    events: list[Tree] = [{"type": "load_step", "load": 0, "scale": x} for x in (1, step, step)]
    if has_grid:
        events.append({"type": "phase_jump", "angle_deg": rng.uniform(-4, 4)})
        events.append({"type": "grid_sag", "v_pu": rng.uniform(0.95, 1.05)})
    if tree["inverters"]:
        switches = rng.choice(SWITCHES, rng.integers(1, 3), replace=False).tolist()
        events += 2 * [{"type": "open_switch", "inverter": "inv", "switches": switches}]
        events.append({"type": "setpoint", "inverter": "inv", "p_w": _RATING_VA * rng.random()})
    return events[rng.integers(len(events))]


def _short_circuit(label: str, network: Network, has_inverter: bool, rng: Rng) -> list[Tree]:
    """Its resistance is from a hundredth to several times the impedance behind it.

    Some reach earth only through a resistor that lets little more than a load's current pass. A
    neutral resistor looks just so, where the voltages are measured to the source's star point.
    """
    bus, line = int(rng.integers(2)), network[Element("line", 0)]
    line_ohm = line.number("length_km") * math.hypot(0.18, line.number("x_ohm_per_km"))
    sources = [(_NEAR, 0.5 * _OHMS)] * has_inverter + [
        (
            row.buses[0],
            _OHMS * row.number("xdss_pu", 0) or _VOLTS**2 / 1e6 / row.number("s_sc_max_mva"),
        )
        for row in network.supplies()
    ]
    ohm = 1 / sum(1 / (own + line_ohm * (at != bus)) for at, own in sources)
    if label in ("ag", "bg", "cg") and rng.random() < 0.5:
        ohm *= min((row.number("x0x_max", 1) for row in network.supplies()), default=1)
    phases = label + "g" * (label == "abc" and rng.random() < 0.5)
    share = log_uniform(rng, 0.01, 0.5) if rng.random() < 0.4 else log_uniform(rng, 0.5, 10)
    event = {"type": "short_circuit", "bus": bus, "phases": phases, "r_ohm": share * ohm}
    if "g" not in phases or rng.random() < 0.5:
        return [event]
    hit = phases.removesuffix("g")
    to_earth = event | {"r_ohm": len(hit) * _OHMS * log_uniform(rng, 0.3, 6)}
    return [to_earth] if len(hit) == 1 else [event | {"phases": hit}, to_earth]


def _sequences(waves: Array, ends: Array, period: float) -> Array:
    """Return (look, voltage or current, sequence) of the cycles before `ends`."""
    cycles = stretches(waves[None], ends[None], period, 1)[0]
    phasors = cycles @ np.exp(-2j * np.pi * np.arange(POINTS) / POINTS)
    return np.asarray(phasors.reshape(-1, 2, 3) @ FORTESCUE.T)


def _acceptable(label: str, before: Array, during: Array, has_past: bool) -> list[str]:
    """Return the answers that are not wrong, from what the true signals show of the event."""
    if label == HEALTHY:
        return [label]
    (v_was, i_was), (v, i) = np.abs(before), np.abs(during)
    fall, uneven = 1 - v[1] / v_was[1], (v - v_was)[::2].max() / v_was[1]
    rise = (i - i_was)[::2].max() / max(i_was[1], 0.1 * i[1], 1e-9)
    is_clear = fall > _FALL_PU or uneven > _UNEVEN_PU or (rise > _UNEVEN_RISE and uneven > 0.01)
    added = np.abs(i - i_was)
    has_residual = 3 * added[0] > _RESIDUAL * i_was[1]
    is_sole_earth = added[2] < _SOLE_EARTH * added[0]
    is_clear |= has_residual and label != SAG and (is_sole_earth or uneven > _FELT_PU)
    if label in CLASSES[1:4] and has_past and uneven < _UNFELT_PU and not is_sole_earth:
        return [HEALTHY]
    if not has_past:
        is_clear = v[::2].max() > 0.2 * v[1] > 0.02 * v_was[1]
    names = [label, *[HEALTHY] * (not is_clear)]
    if label == SAG:  # a source that feeds a sag cannot tell it from a short circuit
        return names if has_past and i.sum() < i_was.sum() else [*names, *CLASSES[1:]]
    if len(pair := label.removesuffix("g")) == 2:
        is_earth_seen = v[0] > _EARTH_PU * v_was[1] or i[0] > 0.15 * i[2]
        is_earth_seen |= has_past and has_residual and i[0] > _ABOVE_ERRORS * i[2]
        names += [pair] * (not is_earth_seen)
    return names + [SAG] * (not has_past)
