"""A round of probing: secret signs, and the nudges that follow them and cancel at the sensors."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...twin.components.inverter.events import SetPointStep
from ...twin.core.arrays import Floats
from ...twin.core.errors import DivergenceError, InputError
from ...twin.core.signals import COLUMNS, RECEIVED
from ...twin.estimation.topology import topology_at
from ...twin.scenario.distributions import stream_key
from ...twin.simulation.binding import ScenarioInstance
from ...twin.simulation.recording.recording import Recording
from ...twin.simulation.twin import Twin
from .dither_response import quiet_twin

WAIT_S, STEP_S, STEPS = 0.1, 0.08, 22
MOST_ROUNDS = 3  # in a run, so that a plant is not nudged for ever, nor a guess tried again
_LEAST_INVERTERS = 4
_CHANGE = 0.65  # the chance that a step draws its signs anew
_DRAWS, _KEPT = 32, 0.5  # for one round; and how much of its past an inverter keeps in a step
# More P and less Q move the trace alike in a bridge that charges, and at right angles otherwise.
_DIRECTION = np.array([1, -1]) / math.sqrt(2)
_LIMIT_SHARE = 0.7
_POINTS, _MEMORY, _PULSE_PU = 4, 8, 0.01  # of a response: in a step, in steps, and its cause
_RELUCTANCES = (3e-4, 3e-3, 3e-2, 0.3)  # to depart from the signs, against what shows in a sensor
_LEAST_KEPT = 0.85  # the correlation of an inverter's nudges with its signs
_POWERS = [COLUMNS["p_w"], COLUMNS["q_var"]]


class Round(NamedTuple):
    """One round, whose steps last `STEP_S` each."""

    inverters: Sequence[str]
    signs: Floats  # over (step, inverter)
    offsets: dict[str, Floats]  # over steps, by set-point


def drawn_signs(rng: np.random.Generator, rounds: int, inverters: int) -> Floats:
    """Return signs over (round, step, inverter). In each step, half are up and half are down.

    Each round is the one of many draws in which the two most alike inverters differ most.
    """
    shape, seats = (rounds, _DRAWS, STEPS), max(inverters + inverters % 2, _LEAST_INVERTERS)
    ranks = rng.random((*shape, seats)).argsort(axis=3)[..., :inverters]
    newest = np.maximum.accumulate((rng.random(shape) < _CHANGE) * np.arange(STEPS), axis=2)
    signs = np.take_along_axis(ranks, newest[..., None], axis=2) % 2 * 2.0 - 1
    steps = np.arange(STEPS)
    drift = np.vander(steps, 4)
    felt = (np.eye(STEPS) - drift @ np.linalg.pinv(drift)) @ np.tril(
        _KEPT ** (steps[:, None] - steps)
    )
    products = (felt @ signs).mT @ (felt @ signs)
    squares = np.einsum("...ii->...i", products)[..., None] + 1e-9
    alike = products**2 / (squares * squares.mT) * (1 - np.eye(inverters))
    best = (np.sqrt(squares) * (1 - alike)).min(axis=(2, 3)).argmax(axis=1)
    return np.asarray(signs[np.arange(rounds), best])


class Planner:
    """Plans one observer's rounds, with a twin of the plant as the operator knows it."""

    def __init__(
        self, instance: ScenarioInstance, name: str, sensor_rows: Sequence[int], size_pu: float
    ) -> None:
        self._instance, self._rows, self._size_pu = instance, sensor_rows, size_pu
        self._units = {x.name: x for x in instance.scenario.inverters if not x.law.is_open_loop}
        key = instance.scenario.watermark.key if instance.scenario.watermark else None
        self._secret = stream_key(instance.seed if key is None else key, f"probe/{name}")
        self._responses: dict[object, Floats] = {}
        self.rounds = 0

    def plan(self, suspects: Sequence[str], run: Recording) -> Round | None:
        """Return the next round, or None if there is none left or a suspect cannot be asked."""
        if self.rounds >= MOST_ROUNDS or not suspects or not self._units.keys() >= {*suspects}:
            return None
        self.rounds += 1
        count = max(len(suspects) + len(suspects) % 2, _LEAST_INVERTERS)
        chosen = list(dict.fromkeys([*suspects, *self._units]))[:count]
        names = [name for name in self._units if name in chosen]
        rng = np.random.default_rng([self._secret, self.rounds])
        (signs,) = drawn_signs(rng, 1, len(names))
        nudges = _cancelled(signs, [self._response(name, run) for name in names])
        largest = np.linalg.norm(nudges, axis=2).max()
        offsets: dict[str, Floats] = {}
        for k, unit in enumerate(self._units[name] for name in names):
            p_w, q_var = nudges[:, k].T * self._size_pu / largest * unit.rating_va
            offsets |= {f"{unit.name}.p_w": p_w, f"{unit.name}.q_var": q_var}
            # A forming unit follows nothing else while its droop asks for too much.
            if unit.law.is_forming and "current_limit_pu" in unit.law.set_points:
                lowered = _LIMIT_SHARE * self._size_pu * (signs[:, k] < 0)
                offsets[f"{unit.name}.current_limit_pu"] = 0.0 - lowered
        return Round(names, signs, offsets)

    def prepare(self, run: Recording) -> None:
        """Ask the twin beforehand, where there will be no time for it."""
        for name in self._units:
            self._response(name, run)

    def _response(self, name: str, run: Recording) -> Floats:
        """Return the sensors' powers after one step of P or of Q, over (age, value, P or Q)."""
        events = [x for x in run.events if not isinstance(x, SetPointStep)]
        topology = topology_at(run.network, events, run.duration_s)
        if (name, topology) not in self._responses:
            try:
                twin = quiet_twin(self._instance, topology)
                if topology not in self._responses:
                    self._responses[topology] = self._powers(twin.fork(), {})
                pulses = ({f"{name}.{key}": _PULSE_PU} for key in ("p_pu", "q_pu"))
                found = [self._powers(twin.fork(), x) - self._responses[topology] for x in pulses]
                response = np.stack(found, axis=2) / _PULSE_PU
            except (InputError, DivergenceError):  # then the ratings must do
                response = np.zeros((_MEMORY, 2, 2))
                response[0] = np.eye(2) * self._units[name].rating_va
            self._responses[name, topology] = response
        return self._responses[name, topology]

    def _powers(self, twin: Twin, pulse: dict[str, float]) -> Floats:
        ends_s = twin.time_s + np.arange(_MEMORY * _POINTS + 1) * STEP_S / _POINTS
        for sizes, steps in ((pulse, 1), (dict.fromkeys(pulse, 0.0), _MEMORY - 1)):
            twin.nudge(sizes)
            twin.advance(steps * STEP_S)
        run, means = twin.recording(), []
        for row in self._rows:
            t_s = run.times(run.sensors[row])
            areas = np.nan_to_num(run.samples[row][RECEIVED][:, _POWERS]).cumsum(axis=0) * t_s[1]
            means += [np.diff(np.interp(ends_s, t_s, x)).reshape(_MEMORY, -1) for x in areas.T]
        return np.asarray(np.hstack(means) * _POINTS / STEP_S)


def _cancelled(signs: Floats, responses: Sequence[Floats]) -> Floats:
    """Return the nudges nearest to the signs that show least, over (step, inverter, P or Q)."""
    plain: Floats = signs[..., None] * _DIRECTION
    if len({x.shape for x in responses}) > 1:
        return plain
    by_age = np.concatenate(responses, axis=2)
    shown = sum(np.kron(np.eye(STEPS, k=-age), by_age[age]) for age in range(_MEMORY))
    costs, ways = np.linalg.eigh(np.transpose(shown) @ shown)
    for reluctance in _RELUCTANCES if costs[-1] > 0 else ():
        kept = ways @ (ways.T @ plain.ravel() / (1 + costs / (reluctance * costs[-1])))
        nudges: Floats = kept.reshape(plain.shape)
        sizes = np.sqrt(np.square(nudges).sum(axis=(0, 2)) * STEPS)
        if ((nudges * plain).sum(axis=(0, 2)) > _LEAST_KEPT * sizes).all():
            return nudges
    return plain  # a sensor that sees one inverter alone sees its probe too
