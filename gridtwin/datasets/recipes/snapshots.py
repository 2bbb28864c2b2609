"""What the recipes of both F2GAN papers share: one row of RMS features for each moment."""

from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

from ...diagnosis.data.classes import HEALTHY, parse_class
from ...diagnosis.data.spec import Spec
from ...diagnosis.f2gan.features import CYCLES, window_samples
from ...twin.components.inverter.events import SWITCHES
from ...twin.core.signals import PHASE_WAVES
from ...twin.scenario.fields import Section, Share
from ...twin.simulation.recording.recording import Recording
from ..recipe import DatasetRow, Recipe, Rng, Tree

OPEN_SWITCHES = (*SWITCHES, "a+ a-", "a+ b-", "b+ b-", "b+ c-", "c+ c-", "c+ a-")

_SILENT_CYCLES = 0.8  # an open switch shows only once its half-wave has gone missing
_STEP_SHARE = 0.75  # of healthy cases
_ONSET_SPREAD_S = 0.02


class SnapshotSettings(Section):
    """The settings that all recipes of feature rows share."""

    noise_pu: Share = 0.002  # half of the cases have sensor noise, of up to this


class SnapshotRecipe(Recipe):
    """A fault, or a healthy case's step, comes near `onset_s`; the run lasts `after_s` more."""

    world: ClassVar[Tree] = {}
    inverter: ClassVar[str]
    onset_s: ClassVar[float]
    after_s: ClassVar[float]

    def snapshot_spec(self, classes: Sequence[str], features: Mapping[str, Sequence[str]]) -> Spec:
        """Describe a table of these features of these sensors."""
        rate_hz = self.rate_of(next(iter(features)))
        names = [
            f"{sensor}.{name}" if len(features) > 1 else name
            for sensor, own in features.items()
            for name in own
        ]
        return self.window_spec(
            classes,
            [f"{sensor}.{wave}" for sensor in features for wave in PHASE_WAVES],
            window_samples(rate_hz, self.plant.network.f_hz),
            features=tuple(names),
            table="snapshot",
        )

    def begin(self, tree: Tree, rng: Rng) -> float:
        """Clear a scenario of its own events, give its sensors noise, and return the onset."""
        duration_s = self.onset_s + _ONSET_SPREAD_S + self.after_s
        tree |= {"events": [], "attacks": [], "duration_s": duration_s}
        noise_pu = max(rng.uniform(-1, 1), 0) * self.settings.noise_pu
        tree["sensors"] = [{"noise_pu": noise_pu} | sensor for sensor in tree["sensors"]]
        return self.onset_s + rng.uniform(0, _ONSET_SPREAD_S)

    def open_switch(self, label: str, at_s: float) -> Tree:
        switches = list(parse_class(label).switches)
        return {
            "type": "open_switch",
            "at_s": at_s,
            "inverter": self.inverter,
            "switches": switches,
        }

    def ordinary_steps(self, at_s: float, rng: Rng) -> list[Tree]:
        """Return what a healthy plant meets: mostly a step in its loads or in the set-points."""
        if rng.random() > _STEP_SHARE:
            return []
        scenario = self.plant.scenario
        rating_va = scenario.inverters[scenario.inverter_row(self.inverter)].rating_va
        loads = [row.element.key for row in self.plant.network.rows("load")]
        steps: list[Tree] = [
            {"type": "load_step", "scale": rng.uniform(0.5, 1.5)},
            {
                "type": "load_step",
                "load": loads[rng.integers(len(loads))],
                "scale": rng.uniform(0, 2),
            },
            {
                "type": "setpoint",
                "inverter": self.inverter,
                "p_w": rng.uniform(-0.5, 0.8) * rating_va,
                "q_var": rng.uniform(-0.2, 0.2) * rating_va,
            },
        ]
        return [steps[rng.integers(len(steps))] | {"at_s": at_s}]

    def moments(
        self, recording: Recording, case: DatasetRow, rng: Rng, is_live: bool
    ) -> Iterator[DatasetRow]:
        """Yield a row with the fault fully in view; for a live model, also earlier and later."""
        cycle_s, onset_s = 1 / self.spec.f_hz, case["onset_s"]
        full_s, left_s = CYCLES * cycle_s, recording.duration_s - onset_s
        ages_s = [(full_s, left_s)]
        if is_live:
            silent_s = 0 if case["label"] == HEALTHY else _SILENT_CYCLES * cycle_s
            ages_s += [(silent_s, full_s), (full_s, 2 * full_s)]
        for youngest_s, oldest_s in ages_s:
            yield self.window(recording, onset_s + rng.uniform(youngest_s, oldest_s), onset_s)
