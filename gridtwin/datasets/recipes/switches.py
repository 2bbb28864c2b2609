"""The recipe of `switches`: grid inverters, motor drives and R-L benches, badly measured."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from ...diagnosis.data.classes import HEALTHY, parse_class
from ...diagnosis.data.dataset import Dataset
from ...diagnosis.data.spec import Spec
from ...diagnosis.switches.classes import CLASSES, UNKNOWN, acceptable, name_of
from ...diagnosis.switches.cycles import CYCLES, POINTS, newest_cycles, turned
from ...twin.components.inverter.events import SWITCHES
from ...twin.core.arrays import Array
from ...twin.core.signals import CURRENTS
from ...twin.scenario.fields import Section
from ...twin.scenario.settings import checked_settings
from ...twin.simulation.binding import ScenarioInstance
from ...twin.simulation.recording.recording import Recording
from ..recipe import DatasetRow, Fresh, Recipe, Rng, Tree
from ..registry import register_recipe
from ..world.settings import World
from ..world.shifts import Shifts
from .drives import OHMS, OMEGA, RATING_VA, VOLTS, connect, draw_drive, log_uniform, run_drives
from .probes import distorted, measured

if TYPE_CHECKING:
    from ...diagnosis.core.diagnoser import Diagnoser

_RATE_HZ, _F_HZ, _DURATION_S = 20e3, 50.0, 0.32
_HISTORY_S = 0.2
_FIRST_CYCLES = 1.5  # of a record, after which it must be judged
_SHOWS_CYCLES = 1.05  # after which an open switch must be named
_FADES_CYCLES = CYCLES + 0.4  # after which the past has left the window
_SLOWEST_PU = 0.3
_EARLY_LOOKS, _LOOKS = 2, 12
_FOR_OPEN_LOOP = {"frequency_hz": 0}  # which would slip against a grid of another frequency
_TURNED_SHARE = 0.15  # of a grid inverter's records are taken behind a star-delta transformer
_DRAWN_ALREADY = (
    "switching_pu", "filter_pu", "charging_pu", "reactive_pu", "idle_pu", "gain_pu",
    "voltage_gain_pu", "phase_deg", "offset_pu", "noise_pu",
)  # fmt: skip


@register_recipe
class SwitchesRecipe(Recipe):
    """Three currents of grid inverters and drives, with open switches or without."""

    name = "switches"
    method, cases = "switches", 10_000
    # Its own draws already cover the bridge, the filter, the dispatch and the sensors.
    world: ClassVar[Tree] = dict.fromkeys(_DRAWN_ALREADY, 0)

    class Settings(Section):
        """What `--set` can change in this recipe."""

        plants: Literal["all", "drives", "grid"] = "all"
        records: int = Field(3, ge=1)  # of each run, each with other sensors

    def describe(self) -> Spec:
        """Time in a window is the fundamental's angle, so the rate holds only at `f_hz`."""
        rate_hz = _F_HZ * POINTS / CYCLES
        return Spec(classes=CLASSES, channels=CURRENTS, rate_hz=rate_hz, window=POINTS, f_hz=_F_HZ)

    def shares(self) -> Mapping[str, int]:
        singles = {name: 2 for name in CLASSES if len(parse_class(name).switches) == 1}
        return singles | {HEALTHY: 16, UNKNOWN: 2}

    def drawn_world(self) -> None:
        """A drive has no grid, so `draw_case` puts the grid inverters in the world itself."""

    def draw_case(self, label: str, tree: Tree, rng: Rng) -> DatasetRow:
        unit, plants = tree["inverters"][0], self.settings.plants
        unit["bridge"] = "switching" if rng.random() < 0.7 else "averaged"
        tree |= {"duration_s": _DURATION_S, "events": []}
        drive = None
        if plants == "drives" or (plants == "all" and rng.random() < 0.68):
            drive = _as_drive(tree, rng)
        else:
            _as_grid_inverter(tree, rng)
        outages = _outages(label, rng)
        if drive is not None:
            drive.start_s = sum(end for x, at, end in outages if len(x) > 3 and not at)
        for switches, at_s, until_s in outages:
            event = {"type": "open_switch", "inverter": unit["name"], "switches": switches}
            tree["events"].append(event | {"at_s": at_s, "until_s": min(until_s, 1.0)})
        if drive is None and (given := self.source.world) is not None:
            world = checked_settings(World, given, "the world")
            if unit["control"] == "modulation":
                world = world.model_copy(update=_FOR_OPEN_LOOP)
            shifts = Shifts(world, self.template)
            shifts.apply(tree, int(rng.integers(2**52)), rng.uniform(0.05, 0.25), label == HEALTHY)
        return {"drive": drive, "outages": outages}

    def run(
        self, draws: Sequence[ScenarioInstance], cases: Sequence[DatasetRow]
    ) -> list[Recording]:
        if cases[0]["drive"] is None:
            return super().run(draws, cases)
        return run_drives(self.template, draws, [case["drive"] for case in cases])

    def cut(self, recording: Recording, case: DatasetRow, rng: Rng) -> Iterator[DatasetRow]:
        currents = np.stack([recording.read(f"bench.{name}") for name in CURRENTS])
        drive, t_s = case.pop("drive"), recording.times("bench")
        speed = t_s * 0 + 1 if drive is None else np.interp(t_s, drive.times_s, drive.speeds)
        timeline = Timeline(t_s, np.abs(speed), case.pop("outages"))
        period = _RATE_HZ / _F_HZ / np.abs(speed).max(initial=_SLOWEST_PU)
        for _ in range(self.settings.records):
            x, stride = measured(distorted(currents, period, rng), period, _size(currents), rng)
            if is_turned := drive is None and rng.random() < _TURNED_SHARE:
                x = turned(x, rng.choice([-1, 1]) * math.pi / 6)
            first = int(x.shape[1] * rng.uniform(0, 0.5)) if rng.random() < 0.4 else 0
            reach = np.repeat([first + x.shape[1] // 6, x.shape[1]], [_EARLY_LOOKS, _LOOKS])
            ends = rng.integers(first, reach)
            history = round(_HISTORY_S * _RATE_HZ / stride)
            windows = newest_cycles(x[None, :, first:], ends[None] - first, history).windows[0]
            for window, end in zip(windows, ends, strict=True):
                label, bits = timeline.truth(int(first * stride), int(end * stride))
                if is_turned and bits != 1:  # which way is not known, so nor is the switch
                    label, bits = UNKNOWN, bits & 1 | 1 << CLASSES.index(UNKNOWN)
                # Only training has a use for windows with several right answers.
                is_wanted = case["split"] == "train" or bits.bit_count() == 1
                if is_wanted and np.isfinite(window[0, 0]):
                    yield {"x": window, "label": label, "acceptable": bits}

    def conditions(self, fresh: Fresh, model: "Diagnoser") -> Iterator[tuple[str, Dataset]]:
        yield "drives", fresh(plants="drives", records=1)
        yield "grid", fresh(plants="grid", records=1)


Outage = tuple[list[str], float, float]  # switches, and when they open and work again


class Timeline:
    """What a window may and must show, by the cycles that have passed since each change."""

    def __init__(self, t_s: Array, speed: Array, outages: list[Outage]) -> None:
        self._cycles = np.cumsum(speed) * _F_HZ / _RATE_HZ
        self._slow = self._cycles[speed < _SLOWEST_PU]
        self._outages = [(x, np.interp([at, until], t_s, self._cycles)) for x, at, until in outages]

    def truth(self, first: int, end: int) -> tuple[str, int]:
        """Return the class and the acceptable ones, in a record of the samples `first` to `end`."""
        now, surely, possibly = self._cycles[end], set(), set()
        is_unclear = now - self._cycles[first] < _FIRST_CYCLES
        is_unclear |= bool(np.any(np.abs(now - _FADES_CYCLES / 2 - self._slow) < _FADES_CYCLES / 2))
        for switches, (start, stop) in self._outages:
            if start <= now < stop + _FADES_CYCLES:
                is_due = start + _SHOWS_CYCLES <= now < stop
                if len(switches) > 3 and not is_due:  # a stop or a start is no fault
                    is_unclear = True
                    continue
                possibly |= set(switches)
                surely |= set(switches if is_due else ())
        return name_of(surely), acceptable(surely, possibly, is_unclear and len(surely) <= 2)


def _size(currents: Array) -> float:
    """Return an amplitude from the quieter part of a run, while it is running."""
    sizes = np.abs(currents[:, : currents.shape[1] // 16 * 16]).reshape(3, 16, -1).max(axis=(0, 2))
    return float(max(np.quantile(sizes[sizes >= 0.05 * sizes.max()], 0.25), 1.0))


def _outages(label: str, rng: Rng) -> list[Outage]:
    switches = list(parse_class(label).switches)
    if label == UNKNOWN and rng.random() < 0.4:  # a whole leg and one more
        leg = rng.choice(list("abc"))
        switches = [f"{leg}+", f"{leg}-", rng.choice([x for x in SWITCHES if x[0] != leg])]
    at_s, found = rng.uniform(0, 0.2), []
    until_s = at_s + rng.uniform(0.04, 0.2) if rng.random() < 0.15 else math.inf
    for switch in rng.permutation(switches).tolist():
        found.append(([switch], at_s, max(until_s, at_s + 0.04)))
        at_s += rng.uniform(0, 0.1) * (rng.random() < 0.4)
    if rng.random() < 0.06 or (label == UNKNOWN and not switches):
        found.append((list(SWITCHES), rng.uniform(0.1 if switches else 0.03, 0.3), math.inf))
    elif rng.random() < 0.08:
        found.append((list(SWITCHES), 0.0, rng.uniform(0.02, 0.15)))
    return found


def _as_drive(tree: Tree, rng: Rng) -> Any:
    drive = draw_drive(rng, _DURATION_S)
    connect(drive, tree)
    carriers_hz = [x for x in (1250, 2500, 5000) if x * drive.x > 600]
    tree["inverters"][0]["carrier_hz"] = rng.choice(carriers_hz or [5000])
    return drive


def _as_grid_inverter(tree: Tree, rng: Rng) -> None:
    def power() -> Tree:
        angle = rng.normal(0, 0.4) if rng.random() < 0.55 else rng.uniform(-math.pi, math.pi)
        size = RATING_VA * log_uniform(rng, 0.2, 0.95)
        return {"p_w": size * math.cos(angle), "q_var": size * math.sin(angle)}

    unit = tree["inverters"][0]
    control = str(rng.choice(["vsg", "grid_following", "modulation"], p=[0.25, 0.35, 0.4]))
    x_pu = log_uniform(rng, 0.1, 0.3)
    r_pu = x_pu * log_uniform(rng, 0.03, 0.8 if control == "modulation" else 0.2)
    kind = "l" if control == "modulation" or rng.random() < 0.3 else "lc"
    unit |= power() | {
        "control": control,
        "carrier_hz": 5000,
        "dc_v": VOLTS * rng.uniform(2.2, 2.6),
    }
    unit["filter"] = {"type": kind, "l_h": x_pu * OHMS / OMEGA, "r_ohm": r_pu * OHMS}
    tree["grids"] = [{"s_sc_va": RATING_VA * log_uniform(rng, 8, 200), "rx": rng.uniform(0.1, 1)}]
    setpoint = {"type": "setpoint", "inverter": unit["name"]}
    sag = {"type": "grid_sag", "phases": str(rng.choice(["a", "bc", "abc"]))}
    is_open_loop = control == "modulation"  # which answers a small change with a large current
    reach = 0.15 if is_open_loop else 1.0
    changes = [
        {"type": "load_step", "scale": rng.uniform(0, 3)},
        {"type": "phase_jump", "angle_deg": rng.uniform(-20, 20) * reach},
        sag | {"v_pu": 1 - rng.uniform(0, 0.3) * reach**1.3},
        setpoint | power()
        if not is_open_loop
        else sag | {"phases": "abc", "v_pu": rng.uniform(0.9, 1.1)},
    ]
    for k in rng.choice(len(changes), rng.integers(3), p=[0.1, 0.2, 0.2, 0.5]):
        tree["events"].append(changes[k] | {"at_s": rng.uniform(0, _DURATION_S - 0.01)})
