"""Open switches in one inverter of three_ders, and forged data that could pass for them."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal

import numpy as np

from ...diagnosis.core.diagnoser import Diagnoser
from ...diagnosis.data.classes import HEALTHY, OTHER_FAULTS
from ...diagnosis.data.dataset import Dataset, concatenate
from ...diagnosis.data.spec import Source, Spec
from ...diagnosis.f2gan.features import FEATURES
from ...twin.core.signals import CURRENTS, PHASE_WAVES, VOLTAGES
from ...twin.scenario.fields import OneOrMore
from ...twin.simulation.recording.recording import Recording
from ..recipe import DatasetRow, Fresh, Rng, Tree
from ..registry import register_recipe
from .other_faults import drawn_from, other_faults
from .snapshots import OPEN_SWITCHES, SnapshotRecipe, SnapshotSettings

Family = Literal[
    "scaling", "bias", "ramp", "clipping", "stealthy", "noise", "replacement", "denial"
]
TEST_FAMILIES = ("scaling", "bias", "ramp", "clipping", "stealthy")

_CASES = {"paper": 1472, "live": 8000}  # the paper's hold 1,104 faults
SHORT_CIRCUIT, SAG = OTHER_FAULTS
_HEALTHY_SHARE = 4
_LONG_SHARE, _LONG_S = 0.2, 0.7  # some live cases run on, until the controller has settled


@register_recipe
class ThreeDers(SnapshotRecipe):
    """Forged rows are only made on request, so no dataset that a model learns from holds any."""

    name = "three_ders"

    class Settings(SnapshotSettings):
        """What `--set` can change in this recipe."""

        protocol: Literal["paper", "live"] = "live"
        forged: Annotated[list[Family], OneOrMore] = []  # noqa: RUF012 (pydantic copies it)
        other_faults: bool = False  # live cases include short circuits and sags, as two classes

    method = "gated_mixture"
    planned: ClassVar[Tree] = {"other_faults": True}
    inverter, onset_s, after_s = "bess2", 0.3, 0.28

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.cases = _CASES[self.settings.protocol]
        self.is_live = self.settings.protocol == "live"

    def describe(self) -> Spec:
        classes = [HEALTHY, *(f"{self.inverter} {switches}" for switches in OPEN_SWITCHES)]
        return self.snapshot_spec([*classes, *self._other_faults], {self.inverter: FEATURES})

    @cached_property
    def _other_faults(self) -> dict[str, list[Tree]]:
        return other_faults(self.plant) if self.is_live and self.settings.other_faults else {}

    def shares(self) -> Mapping[str, int]:
        return {HEALTHY: _HEALTHY_SHARE, SHORT_CIRCUIT: 3}

    def drawn_world(self) -> Mapping[str, Any] | None:
        return super().drawn_world() if self.is_live else None

    def draw_case(self, label: str, tree: Tree, rng: Rng) -> DatasetRow:
        onset_s = self.begin(tree, rng)
        is_healthy = label == HEALTHY and not self.settings.forged
        # A healthy case may lose the grid in full view; a fault finds it gone already.
        lost_s = onset_s if is_healthy and rng.random() < 0.5 else rng.uniform(0, self.onset_s)
        modes: list[Tree] = [
            {"type": "reconnect"},
            {"type": "island"},
            {"type": "breaker", "at_s": lost_s, "ext_grid": "grid"},
        ]
        tree["events"] = [modes[0 if label == SAG else rng.integers(len(modes))]]
        if self.is_live and rng.random() < _LONG_SHARE:
            tree["duration_s"] += _LONG_S
        if families := self.settings.forged:
            family, size_pu = families[rng.integers(len(families))], rng.uniform(0.05, 0.5)
            age_s = rng.uniform(0.03, self.after_s)
            attacks = self._forgery(family, size_pu, age_s, tree, rng)
            tree["attacks"] = [attack | {"at_s": onset_s} for attack in attacks]
            forged = {"label": HEALTHY, "attack": family, "size_pu": size_pu, "age_s": age_s}
            return {"onset_s": onset_s, **forged}
        if is_healthy:
            tree["events"] += self.ordinary_steps(onset_s, rng)
        elif label in self._other_faults:
            tree["events"].append(drawn_from(self._other_faults[label], rng) | {"at_s": onset_s})
        else:
            tree["events"].append(self.open_switch(label, onset_s))
        return {"onset_s": onset_s}

    def _forgery(
        self, family: str, size_pu: float, age_s: float, tree: Tree, rng: Rng
    ) -> list[Tree]:
        """Return attacks that have reached a share of the rating when they are `age_s` old."""
        signed_pu = size_pu * (1 if rng.random() < 0.5 else -1)
        if family == "stealthy":
            buses = ["main", *(unit["bus"] for unit in tree["inverters"])]
            return [{"type": family, "errors": [{"bus": bus, "v_pu": signed_pu} for bus in buses]}]
        attack = {"type": family, "sensor": self.inverter}
        if family == "clipping":
            unit = next(unit for unit in tree["inverters"] if unit["name"] == self.inverter)
            depth_pu = min(1.0, size_pu * unit["rating_va"] / max(abs(unit["p_w"]), 1))
            return [
                attack
                | {"channels": [f"i{switch[0]}_a"], "depth_pu": depth_pu}
                | {"half": "positive" if switch[1] == "+" else "negative"}
                for switch in OPEN_SWITCHES[rng.integers(len(OPEN_SWITCHES))].split()
            ]
        phase = rng.integers(3)
        groups = [[CURRENTS[phase]], CURRENTS, [VOLTAGES[phase]], VOLTAGES, PHASE_WAVES]
        sizes: dict[str, Tree] = {
            "scaling": {"factor": 1 + signed_pu},
            "bias": {"value_pu": signed_pu},
            "ramp": {"pu_per_s": signed_pu / age_s},
            "noise": {"std_pu": size_pu},
            "replacement": {"value_pu": signed_pu},
            "denial": {"loss_pu": 0.4 + size_pu},
        }
        return [attack | {"channels": list(groups[rng.integers(len(groups))])} | sizes[family]]

    def cut(self, recording: Recording, case: DatasetRow, rng: Rng) -> Iterator[DatasetRow]:
        if case["attack"]:
            yield self.window(recording, case["onset_s"] + case["age_s"], case["onset_s"])
        else:
            yield from self.moments(recording, case, rng, self.is_live)

    def conditions(self, fresh: Fresh, model: Diagnoser) -> Iterator[tuple[str, Dataset]]:
        """Forged rows are of healthy plants, so their accuracy is the share not called faults."""
        yield "clean", fresh(protocol="paper", forged=[])
        forged = fresh(protocol="paper", forged=list(TEST_FAMILIES))
        for family in TEST_FAMILIES:
            if len(own := forged[np.asarray(forged.rows["attack"] == family)]):
                yield family, own

    def figures(self, model: Diagnoser, tests: Mapping[str, Dataset]) -> dict[str, Any]:
        # Imported here, since simulating needs no torch.
        from ...diagnosis.f2gan.figures import stage_figures
        from ...diagnosis.f2gan.two_stage import F2gan

        forged = concatenate([tests[family] for family in TEST_FAMILIES if family in tests])
        return stage_figures(model, tests["clean"], forged) if isinstance(model, F2gan) else {}
