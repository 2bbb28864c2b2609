"""An observer's standing verdict in every lane, and what probes and idle inverters add to it."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...twin.core.arrays import Floats
from ..core.places import kinds_of, name_of_set
from ..data import classes
from ..data.classes import parse_class
from ..data.spec import Spec
from .debounce import NO_CLASS, REASONS, SILENT, STANDING, STARTING
from .observer import Observer
from .probe_answer import Answer
from .sample_buffer import Indices
from .verdict import FAULT, HEALTHY, STATES, UNKNOWN, Verdict

_REFUTED = "an open switch shows in the data, but follows no probe"


class StandingVerdicts:
    """Keeps the state that `debounce` moves, and reads it as arrays or as a `Verdict`."""

    def __init__(self, observer: Observer, name: str, spec: Spec, lanes: int) -> None:
        self.observer, self.name, self.classes, model = observer, name, spec.classes, observer.model
        self._healthy = (*spec.classes, classes.HEALTHY).index(classes.HEALTHY)
        states = [HEALTHY if name == classes.HEALTHY else FAULT for name in spec.classes]
        self._states = np.array([*states, UNKNOWN])  # by label, where -1 is the last
        # A model that was not calibrated for sets names its likeliest class alone.
        self.least_share = getattr(model, "least_share", None)
        is_alone = self.least_share is None
        self._kinds = np.arange(len(spec.classes)) if is_alone else kinds_of(spec.classes)
        self._reasons = REASONS | ({SILENT: model.silence} if hasattr(model, "silence") else {})
        self._standing = np.empty(lanes, STANDING)
        self._chances = np.zeros((lanes, len(spec.classes)), np.int16)
        self._probed_places = np.full(lanes, None)
        self.probed_until_s, self._is_doubted, self._is_refuted = 0.0, False, False
        faults = map(parse_class, spec.classes)
        self.bridges = {place for fault in faults if fault.switches for place in fault.places}
        self.idle: tuple[str, ...] = ()

    @property
    def label(self) -> Indices:
        """The class, which is the likeliest of a set, or -1 if the state is unknown."""
        return self._standing["label"]

    @property
    def named(self) -> NDArray[np.bool_]:
        """The classes in a standing fault's set, over (lane, class)."""
        return np.asarray((self._chances > 0) & (self.state == FAULT)[:, None])

    @property
    def state(self) -> Indices:
        return self._states.take(self.label)

    @property
    def confidence(self) -> Floats:
        return self._standing["confidence"]

    @property
    def under_attack(self) -> NDArray[np.bool_]:
        return self._standing["under_attack"]

    @property
    def attack_confidence(self) -> Floats:
        return self._standing["attack_confidence"]

    @property
    def since_s(self) -> Floats:
        return self._standing["since_s"]

    @property
    def has_verdict(self) -> NDArray[np.bool_]:
        started: NDArray[np.bool_] = self._standing["reason"] != STARTING
        return started

    def verdict(self, lane: int = 0) -> Verdict:
        return self._verdict(self._standing[lane], self._chances[lane], lane)

    def suspects(self) -> list[str]:
        """Return the places of the first lane's open switch, if a probe should ask about it."""
        verdict = self._listened(self._standing[0], self._chances[0], 0)
        # Forged data could answer for the plant.
        is_moot = self._standing["is_placed"][0] or self._is_refuted or verdict.under_attack
        return verdict.places if verdict.switches and not is_moot else []

    def hear_probe(self, time_s: float, answer: Answer) -> list[Verdict]:
        """Narrow the first lane's open switch to the place that followed a probe, or doubt it."""
        (place, is_refuted, _), standing, before = answer, self._standing, self.verdict()
        kin = (self._kinds == self._kinds[self.label[0]]).nonzero()[0] if self.suspects() else ()
        found = [k for k in kin if place in parse_class(self.classes[k]).places]
        self.probed_until_s, self._is_doubted = time_s, not place
        self._is_refuted = is_refuted and len(kin) > 0
        if found:
            self._probed_places[0] = place
            standing["is_placed"][0], standing["label"][0] = True, found[0]
        if self.verdict() == before:
            return []
        standing["since_s"][0] = time_s
        return [self.verdict()]

    def note_idle(self, time_s: float, idle: tuple[str, ...]) -> list[Verdict]:
        """Say which inverters are idle from now on, which qualifies the first lane's health."""
        is_news, self.idle = idle != self.idle and self.state[0] == HEALTHY, idle
        if is_news:
            self._standing["since_s"][0] = time_s
        return [self.verdict()] * bool(is_news)

    def _verdict(self, standing: Any, chances: Any, lane: int) -> Verdict:
        """After a probe that nothing followed, open switches are flagged until one is borne out."""
        verdict = self._listened(standing, chances, lane)
        self._is_refuted &= verdict.state != STATES[HEALTHY]
        if not (self._is_doubted and verdict.switches):
            return verdict
        if self._is_refuted:
            verdict = Verdict(verdict.t_s, self.name, STATES[UNKNOWN], reason=_REFUTED)
        return replace(verdict, under_attack=True, attack_confidence=1.0)

    def _listened(self, standing: Any, chances: Any, lane: int) -> Verdict:
        since_s, label, reason, confidence, attack_confidence, *_, under_attack = standing.item()
        named = [self.classes[k] for k in chances.nonzero()[0]]
        fault = None if label in (NO_CLASS, self._healthy) else name_of_set(named)
        if fault and standing["is_placed"]:
            fault = self._probed_places[lane] + fault.removeprefix(parse_class(fault).place)
        fault = getattr(self.observer.model, "set_names", {}).get(fault, fault)
        alternatives = getattr(self.observer.model, "alternatives", None)
        return Verdict(
            t_s=round(since_s, 9),
            observer=self.name,
            state=STATES[self._states[label]],
            fault=fault,
            confidence=confidence,
            under_attack=under_attack,
            attack_confidence=attack_confidence,
            reason=self._reasons.get(reason),
            alternatives=tuple(alternatives(fault)) if fault and alternatives else (),
            lane=int(lane),
            idle=self.idle if self._states[label] == HEALTHY else (),
        )
