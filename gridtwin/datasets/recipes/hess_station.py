"""The ten conditions of hess_station, in the paper's windows or as a live observer meets them."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ...diagnosis.core.diagnoser import Diagnoser
from ...diagnosis.core.metrics import confusion_of
from ...diagnosis.data.classes import HEALTHY
from ...diagnosis.data.dataset import Dataset
from ...diagnosis.data.spec import Source, Spec
from ...diagnosis.htgnn import STATION_CHANNELS, TARGETS
from ...twin.core.arrays import Array
from ...twin.core.errors import ScenarioError
from ...twin.scenario.distributions import draw, mark_distributions
from ...twin.scenario.document import load_document
from ...twin.scenario.fields import Number, Section
from ...twin.simulation.recording.recording import Recording
from ..recipe import DatasetRow, Fresh, Recipe, Rng, Tree, with_noise
from ..registry import register_recipe
from .hess_hardware import HardwareTemplate

DC_SHORT, DISCONNECT, OPEN_SWITCH = "dc_short", "battery disconnect", "converter open_switch"
CLASSES = (  # F0 to F9, in the order of the choices in hess_station_faults
    *(HEALTHY, DC_SHORT, DISCONNECT, OPEN_SWITCH, "grid symmetric_sag", "grid asymmetric_sag"),
    *("line phase_earth", "line phase_phase", "line two_phase_earth", "line three_phase"),
)
_DC_SIDE = 3  # F0 to F2, which only the DC voltage tells apart
_STEADY_S, _TRANSIENT_S = 0.1, 0.06
_WINDOW_S = _STEADY_S + _TRANSIENT_S
_LIVE_DELAY_S, _LIVE_RUN_S = 0.1, 1.0
_SHOWS_AFTER_S, _SWITCH_SHOWS_AFTER_S = 0.008, 0.014  # a switch rests for half of each cycle
_TRIP_SHARE, _LEAST_DIP_V = 0.1, 1.0
_SETTLED_S = 0.04  # after a fault clears


@register_recipe
class HessStation(Recipe):
    """Windows of the hybrid energy storage station's ten signals, in its ten conditions."""

    name = "hess_station"
    method = "htgnn"
    world: ClassVar[Tree] = {}

    class Settings(Section):
        """What `--set` can change in this recipe."""

        windows: Literal["live", "paper"] = "live"
        snr_db: Number | None = Field(18.0, ge=-20)  # of the paper's windows; null for no noise
        draws: int = Field(4, ge=1, le=100)  # of that noise, for each scenario
        hardware: bool = False  # a switching bridge, 12-bit late sensors and 10% parameter error

        @model_validator(mode="after")
        def _check_noise(self) -> Self:
            if self.windows == "live" and (given := self.model_fields_set & {"snr_db", "draws"}):
                raise ScenarioError((min(given),), "needs windows: paper; live ones mix all noise")
            return self

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.is_live = self.settings.windows == "live"
        self.cases = 2600 if self.is_live else 800
        if self.settings.hardware:
            self.template = HardwareTemplate(source.scenario, source.overrides)

    def describe(self) -> Spec:
        signals = ["dc.vdc_v", *(f"ac.{channel}" for channel in STATION_CHANNELS[1:])]
        return self.window_spec(CLASSES, signals, round(_WINDOW_S * self.rate_of("dc")))

    def shares(self) -> Mapping[str, int]:
        return {HEALTHY: 4} if self.is_live else {}

    def drawn_world(self) -> Mapping[str, Any] | None:
        return super().drawn_world() if self.is_live else None

    @cached_property
    def _events(self) -> dict[str, Any]:
        choices = load_document("hess_station_faults").tree["events"]["choice"]
        return dict(zip(CLASSES, mark_distributions(choices), strict=True))

    def draw_case(self, label: str, tree: Tree, rng: Rng) -> DatasetRow:
        events = draw(self._events[label], int(rng.integers(2**62)))
        event = events[-1] if events else {"at_s": rng.uniform(_STEADY_S, _STEADY_S + 0.02)}
        tree |= {"events": events, "attacks": [], "duration_s": _WINDOW_S + 0.021}
        if self.is_live:
            _enliven(label, event, tree, rng)
        place, r_ohm, v_pu = (event.get(key, math.nan) for key in ("position_pu", "r_ohm", "v_pu"))
        targets = dict(zip(TARGETS, (place, math.log10(r_ohm), v_pu), strict=True))
        return targets | {"onset_s": event["at_s"], "cleared_s": event.get("until_s", math.nan)}

    def cut(self, recording: Recording, case: DatasetRow, rng: Rng) -> Iterator[DatasetRow]:
        onset_s = case["onset_s"]
        if self.is_live and case["label"] == DISCONNECT and not _dips(recording, onset_s):
            return  # the source carried next to nothing, so its loss cannot show
        yield self.window(recording, onset_s + _TRANSIENT_S, onset_s)
        if not self.is_live:
            return
        has_tripped = any(getattr(event, "cause", None) for event in recording.events)
        for low_s, high_s in _ages(case["label"], _LIVE_RUN_S - onset_s):
            end_s = onset_s + rng.uniform(low_s, high_s)
            row = self.window(recording, end_s, onset_s)
            if not end_s > case["cleared_s"]:
                yield row
            elif end_s > case["cleared_s"] + _SETTLED_S and not has_tripped:
                blank = dict.fromkeys(TARGETS, math.nan)
                yield row | blank | {"label": HEALTHY}

    def copies(self, data: Dataset, rng: Rng) -> Dataset:
        if self.is_live:
            return _with_any_noise(data, rng)
        if self.settings.snr_db is None:
            return data
        draws = self.settings.draws
        copies = data[np.arange(len(data)).repeat(draws)]
        noisy = with_noise(copies.x, self.settings.snr_db, rng)
        return copies.changed(noisy, draw=np.tile(np.arange(draws), len(data)))

    def conditions(self, fresh: Fresh, model: Diagnoser) -> Iterator[tuple[str, Dataset]]:
        clean = fresh(windows="paper", snr_db=None, hardware=False)
        rng = np.random.default_rng(clean.rows["seed"].iloc[0])
        for snr_db in (18, 10, 30):
            yield f"{snr_db}_db", clean.changed(with_noise(clean.x, snr_db, rng))
        yield "clean", clean
        yield "hardware", fresh(windows="paper", snr_db=None, hardware=True)

    def figures(self, model: Diagnoser, tests: Mapping[str, Dataset]) -> dict[str, Any]:
        merged = {}
        for name, data in tests.items():
            said = model.predict_proba(data.x).argmax(axis=1)
            merged[name] = merged_accuracy(confusion_of(data.y, said, len(CLASSES)))
        return {"accuracy_with_f0_to_f2_merged": merged}


def merged_accuracy(confusion: Array) -> float:
    """Return the accuracy when F0, F1 and F2 count as one class."""
    dc_side, others = confusion[:_DC_SIDE, :_DC_SIDE], confusion[_DC_SIDE:, _DC_SIDE:]
    return float((dc_side.sum() + others.trace()) / confusion.sum())


def _enliven(label: str, event: DatasetRow, tree: Tree, rng: Rng) -> None:
    """Make room for a whole window before the onset, add ordinary steps, and clear some faults."""
    event["at_s"] += _LIVE_DELAY_S
    tree["duration_s"] = _LIVE_RUN_S
    steps: list[DatasetRow] = [
        {"type": "setpoint", "inverter": "converter", "p_w": rng.uniform(50e3, 450e3)},
        {"type": "setpoint", "inverter": "converter", "q_var": rng.uniform(-200e3, 200e3)},
        {"type": "setpoint", "device": "pv", "irradiance_w_m2": rng.uniform(0, 1000)},
        {"type": "load_step", "scale": rng.uniform(0, 10)},
        {"type": "frequency_ramp", "rate_hz_per_s": rng.uniform(-1, 1), "for_s": 0.1},
    ]
    if label == HEALTHY:  # beside a sag, it would replace that
        steps.append({"type": "grid_sag", "v_pu": rng.uniform(0.96, 1.04)})
    if label == HEALTHY and rng.random() < _TRIP_SHARE:  # none of the ten, so it must name no fault
        tree["events"].append({"type": "trip", "inverter": "converter", "at_s": event["at_s"]})
    if label == DISCONNECT and rng.random() < 0.4:  # the fuel cell leaves the same dip
        tree["events"][0] |= {"device": "fuel_cell", "p_w": rng.uniform(60e3, 150e3)}
        event["device"] = "fuel_cell"
    for step in steps:
        if rng.random() < (0.25 if label == HEALTHY else 0.12):
            is_with_onset = label == HEALTHY and rng.random() < 0.5
            at_s = event["at_s"] if is_with_onset else rng.uniform(0, _LIVE_RUN_S - _WINDOW_S)
            tree["events"].append(step | {"at_s": at_s})
    if label not in (HEALTHY, DISCONNECT) and rng.random() < 0.3:
        event["until_s"] = event["at_s"] + rng.uniform(_TRANSIENT_S, 0.2)


def _dips(recording: Recording, onset_s: float) -> bool:
    first, end = np.searchsorted(recording.times("dc"), [onset_s, onset_s + _SHOWS_AFTER_S])
    volts = recording.read("dc.vdc_v", truth=True)
    return bool(volts[first - 1] - volts[first:end].min() > _LEAST_DIP_V)


def _ages(label: str, oldest_s: float) -> list[tuple[float, float]]:
    """Return ranges of the time since onset: just begun, anywhere in the window, long present."""
    shows_s = {HEALTHY: 0.0, OPEN_SWITCH: _SWITCH_SHOWS_AFTER_S}.get(label, _SHOWS_AFTER_S)
    begun = [(shows_s, 0.025), (0.025, _TRANSIENT_S)]
    if label == DISCONNECT:  # an older dip is lost in the ripple that unbalance gives
        return [*begun, (shows_s, _TRANSIENT_S)]
    return [*begun, (_TRANSIENT_S, _WINDOW_S), (_WINDOW_S, 0.3), (0.3, oldest_s)]


def _with_any_noise(data: Dataset, rng: Rng) -> Dataset:
    """Give a third of the rows the paper's kind of noise, and a quarter more of a sensor's."""
    full_scale = np.array([data.spec.full_scale[name] for name in data.spec.channels])[:, None]
    x = data.x.copy()
    for row, kind in zip(x, rng.random(len(x)), strict=True):
        if kind < 0.35:
            row[:] = with_noise(row, rng.triangular(8, 8, 40), rng)
        elif kind < 0.6:
            row += 10 ** rng.uniform(-4, -2) * full_scale * rng.standard_normal(row.shape)
    return data.changed(x)
