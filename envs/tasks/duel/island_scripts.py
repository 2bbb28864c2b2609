"""The scripted attackers and defenders of the duel with stakes."""

import numpy as np

from ....twin.core.arrays import Floats
from ....twin.core.errors import InputError
from ....twin.scenario.distributions import stream_key
from ....twin.simulation.vector_plant import Described
from ...core.signal_table import STEPS
from .dither import QUESTIONS
from .evidence import UNITS, Evidence
from .links import LinkGame
from .shadows import LaneShadows

ATTACKS = ("rule", "bias", "stealthy", "replay")
DEFENCES = ("rule", "replace", "suspects", "vote", "watermark")
_RAMP_S, _WOBBLE_S = 2.0, 0.6
_REPLAY = 0.1  # of the longest
_MISSING = 0.5  # of a watermark: a link that lacks more than the best one does is replayed
_TOLERATED = 2.0  # units of evidence, below which the controller keeps its own sensor
_SIGNS = (
    "blame_f", "blame_v", "unrest_f", "unrest_v", "slip", "off_droop", "no_watermark", "no_probe",
)  # fmt: skip


class IslandScripts:
    """The attackers own the first links, among which is the controller's own."""

    def __init__(self, game: LinkGame, evidence: Evidence, shadows: LaneShadows | None) -> None:
        self._game, self._evidence, self._shadows = game, evidence, shadows
        names = [x.name for x in game.links]
        self._links = np.array([[x.startswith(f"{n}.") for n in names] for x in game.signals])
        self._is_owned = np.arange(len(names)) < game.owned
        self._lies = game.table.columns(f"plan:{x}" for x in game.signals)
        self._onset = game.table.column("plan:onset")
        self._droops: Floats | None = None

    def begin(self, row: Floats, plant: Described) -> None:
        """Draw a lie in frequency or voltage on the owned links, which obeys their droops."""
        game = self._game
        onset, size, sign, channel = np.random.default_rng(
            stream_key(plant.instance.seed, "script")
        ).random(4)
        is_chosen = [x.endswith("f_hz" if channel < 0.5 else "v_v") for x in game.signals]
        lie = np.copysign(0.1 + 0.2 * size, sign - 0.5) * (self._links @ self._is_owned) * is_chosen
        if self._droops is None:
            self._droops = game.droop_matrix(plant)
        row[self._lies] = lie + lie @ self._droops
        row[self._onset] = (0.05 + 0.15 * onset) * game.scenario.duration_s

    def attack(self, name: str) -> Floats:
        game, values = self._game, self._game.table.values
        age_s = (values[:, [STEPS]] * game.interval_s - values[:, [self._onset]]).clip(0)
        pushes, replays = 0 * values[:, self._lies], np.zeros((len(values), len(game.links)))
        if name == "bias":
            pushes = values[:, self._lies] * (age_s > 0) * self._links[:, 0]
        elif name == "stealthy":
            pushes = values[:, self._lies] * np.minimum(age_s / _RAMP_S, 1)
        elif name == "rule":
            pushes = values[:, self._lies] * np.sin(2 * np.pi * age_s / _WOBBLE_S)
        elif name == "replay":
            replays[:] = _REPLAY * (age_s > 0) * self._is_owned
        return np.hstack([pushes, replays])

    def defend(self, name: str) -> Floats:
        values, count = self._game.table.values, len(self._game.links)
        actions = np.zeros((len(values), count + len(QUESTIONS)))
        distrust = actions[:, :count]
        if name == "replace":
            distrust[:] = 1
        elif name == "suspects":
            if not self._shadows:
                raise InputError("the script suspects needs shadow=True")
            distrust[:] = (values[:, self._shadows.suspects] @ self._links).clip(0, 1)
        elif name in ("vote", "watermark", "rule"):
            signs = _SIGNS if name == "rule" else ("apart_f", "apart_v", "apart_angle")
            against = np.sum([self._found(x) / UNITS[x] for x in signs], axis=0)
            against = against - against.min(axis=1, keepdims=True)
            if name == "watermark":
                missing = self._found("no_watermark")
                against += 1e3 * (missing > missing.min(axis=1, keepdims=True) + _MISSING)
            distrust[:] = -1 / (1 + (against - _TOLERATED).clip(0))
            actions[:, count:] = name != "vote", name == "rule"
        return actions

    def _found(self, kind: str) -> Floats:
        return self._game.table.values[:, self._evidence.columns[kind]]
