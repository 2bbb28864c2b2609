"""Tables of line faults and open switches in pv_battery, for synthesis and for a live observer."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

import numpy as np

from ...diagnosis.core.diagnoser import Diagnoser
from ...diagnosis.data.classes import HEALTHY, parse_class
from ...diagnosis.data.dataset import Dataset
from ...diagnosis.data.spec import Source, Spec
from ...diagnosis.f2gan.features import ALL_FEATURES, FEATURES, RMS
from ...twin.core.phases import SHORTS
from ...twin.simulation.recording.recording import Recording
from ..recipe import DatasetRow, Fresh, Rng, Tree
from ..registry import register_recipe
from .snapshots import OPEN_SWITCHES, SnapshotRecipe, SnapshotSettings

SECTIONS = ("section1", "section2", "section3")

_CASES = {"external": 6000, "internal": 2000, "live": 10_000}
_HEALTHY_SHARE = 8
_LONG_SHARE, _LONG_S = 0.3, 0.2  # some live cases wait and run on, while the battery's rotor swings


@register_recipe
class PvBattery(SnapshotRecipe):
    """`external` and `internal` are the paper's tables. `live` joins them and adds healthy rows."""

    name = "pv_battery"

    class Settings(SnapshotSettings):
        """What `--set` can change in this recipe."""

        table: Literal["external", "internal", "live"] = "live"
        settled: bool = False  # leaves out a live table's rows of faults that have just begun

    method = "neural_network"
    inverter, onset_s, after_s = "bess", 0.03, 0.17

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.cases = _CASES[self.settings.table]

    def describe(self) -> Spec:
        external = [f"{section} {short}" for section in SECTIONS for short in SHORTS]
        internal = [f"{self.inverter} {switches}" for switches in OPEN_SWITCHES]
        if self.settings.table == "external":
            return self.snapshot_spec(external, dict.fromkeys(SECTIONS, RMS))
        if self.settings.table == "internal":
            return self.snapshot_spec(internal, {self.inverter: FEATURES})
        # RMS values alone confuse a weak fault with a load step, and an idle bridge's open legs.
        on_lines = dict.fromkeys(SECTIONS, (*RMS, "p_mean_w", "i_neg_a"))
        features = {**on_lines, self.inverter: ALL_FEATURES}
        return self.snapshot_spec([HEALTHY, *external, *internal], features)

    def shares(self) -> Mapping[str, int]:
        return {HEALTHY: _HEALTHY_SHARE}

    def drawn_world(self) -> Mapping[str, Any] | None:
        return super().drawn_world() if self.settings.table == "live" else None

    def draw_case(self, label: str, tree: Tree, rng: Rng) -> DatasetRow:
        onset_s, fault = self.begin(tree, rng), parse_class(label)
        if self.settings.table == "live" and rng.random() < _LONG_SHARE:
            onset_s, tree["duration_s"] = onset_s + _LONG_S, tree["duration_s"] + 2 * _LONG_S
        if label == HEALTHY:
            tree["events"] = self.ordinary_steps(onset_s, rng)
        elif fault.switches:
            tree["events"] = [self.open_switch(label, onset_s)]
        else:
            short = {"type": "short_circuit", "line": fault.place, "phases": fault.phases}
            short_at = {"at_s": onset_s, "position_pu": rng.uniform(0.05, 0.95)}
            tree["events"] = [short | short_at | {"r_ohm": np.power(10, rng.uniform(-2, 0)).item()}]
        return {"onset_s": onset_s}

    def cut(self, recording: Recording, case: DatasetRow, rng: Rng) -> Iterator[DatasetRow]:
        is_live = self.settings.table == "live" and not self.settings.settled
        return self.moments(recording, case, rng, is_live)

    def conditions(self, fresh: Fresh, model: Diagnoser) -> Iterator[tuple[str, Dataset]]:
        yield "clean", fresh(settled=True, world=False)
