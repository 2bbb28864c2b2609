"""The watermark's check: the dither must come back in each sensor as a twin predicts."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...twin.components.base.actions import Event
from ...twin.components.inverter.events import SetPointStep
from ...twin.core.arrays import Floats
from ...twin.core.errors import InputError
from ...twin.core.signals import CHANNELS
from ...twin.estimation.topology import Topology, next_change_s, topology_at
from ...twin.simulation.binding import ScenarioInstance
from .dither_evidence import DITHER_MEMORY, DITHER_RULES, LOUDER, QUIETEST, sample_taker
from .dither_response import (
    LEVELS,
    POINTS_A_BLOCK,
    Response,
    ages,
    block_s,
    chip_responses,
    likeness,
)
from .looks import SAME_TIME_S
from .sample_buffer import Indices, SensorSpec, meters_of, with_own_arrays

_USUAL_PU = 0.01
_LONGEST_BLOCK_S = 0.1
_LEAST_NOISE_PU = 5e-4
_UNEVEN_NOISE_PU = 2e-3  # that harmonics leave in the mean, if a block is no whole samples
_TWIN_ERROR = 0.37  # of the dither's change from block to block, which counts as noise
_LEAST_SHOWN, _LEAST_EVIDENCE = 0.6, 0.15  # of a channel over its noise, and of a sensor's block
_OWED_SHARE = 0.33  # of the evidence that an honest block is expected to give
_LEAST_SIZE = 3.3
_NEAR_LIMIT = 0.9
_MOST_RESPONSES = 256


class WatermarkCheck:
    """Checks sensors for the dither, in lanes that each have their own clock, from zero.

    `instance` is the plant as the operator knows it, with its secret. `full_scale` is over (sensor,
    column), and `rows` names the sensors to check; by default, all.
    """

    def __init__(
        self,
        instance: ScenarioInstance,
        full_scale: Floats,
        lanes: int = 1,
        rows: Sequence[int] | None = None,
    ) -> None:
        if not (watermark := (scenario := instance.scenario).watermark):
            raise InputError("the scenario has no watermark to check")
        meters = meters_of(scenario, instance.network, full_scale)
        self._shape = lanes, len(meters)
        self._meters = {
            row: meters[row]
            for row in (range(len(meters)) if rows is None else rows)
            if "f_hz" in meters[row].full_scale and _block_s(meters[row]) <= _LONGEST_BLOCK_S
        }
        most = max(len(ages(watermark.chip_s, _block_s(x))) for x in meters)
        self._rules = np.zeros(self._shape[::-1], DITHER_RULES)
        self._memory = np.zeros(self._shape[::-1], DITHER_MEMORY)
        self._responses = np.zeros((len(self._meters), lanes, most, 2, 4))
        self._known: dict[tuple[str, Topology], list[Response] | None] = {}
        self._plants = [(instance, meters, likeness(scenario))] * lanes
        self._events: list[Sequence[Event]] = [()] * lanes
        self._change_s, self._no_marks = np.zeros(lanes), np.zeros((lanes, 1), np.int32)
        self.restart(0, instance, full_scale)
        for own in (self._rules, self._responses):
            own[:, 1:] = own[:, :1]
        self._events, self._change_s[:] = self._events[:1] * lanes, self._change_s[0]

    @property
    def flags(self) -> NDArray[np.bool_]:
        """Whether the dither has failed to come back, over (lane, sensor)."""
        return np.array(self._memory["is_flagged"].T)

    @property
    def log_odds(self) -> Floats:
        """The evidence for that, over (lane, sensor). The flag rises where it passes zero."""
        return np.where(self.is_checked, self._memory["log_odds"].T, -np.inf)

    @property
    def is_checked(self) -> NDArray[np.bool_]:
        """Whether the dither shows enough to be missed, over (lane, sensor)."""
        return np.array(self._rules["owed"].T > 0)

    def restart(self, lane: int, instance: ScenarioInstance, full_scale: Floats) -> None:
        """Begin a new run in a lane, of a draw of the same scenario."""
        scenario = instance.scenario
        assert scenario.watermark
        meters = meters_of(scenario, instance.network, full_scale)
        self._plants[lane], self._events[lane] = (instance, meters, likeness(scenario)), ()
        rules, step_s = self._rules[:, lane], scenario.solver_step_s
        rules["chip_s"] = round(scenario.watermark.chip_s / step_s) * step_s
        rules["size_pu"] = scenario.watermark.size_pu
        rules["usual_pu"] = scenario.watermark.size_pu or _USUAL_PU
        self.resume(lane, 0.0)
        self.tell(lane, scenario.events)

    def resume(self, lane: int, origin_s: float, episode: int = 0) -> None:
        """Forget a lane's samples. Its next ones begin at this time of the run or the episode."""
        instance = self._plants[lane][0]
        assert instance.scenario.watermark
        self._memory[:, lane] = np.zeros((), DITHER_MEMORY)
        self._rules["origin_s"][:, lane] = origin_s
        own = instance.scenario.watermark.of_episode(instance.seed, episode)
        self._rules["keys"][:, lane] = own.keys(instance.seed)
        self._learn(lane, origin_s)

    def tell(self, lane: int, events: Sequence[Event]) -> None:
        """Give a lane's events. It uses only what an operator knows: breakers and set-points."""
        network = self._plants[lane][0].network
        known = [x for x in events if x.switching(network) or _is_dispatch(x)]
        if known != self._events[lane]:
            self._events[lane] = known
            self._learn(lane, self._reached_s(lane))

    def update(
        self,
        time_s: float | Floats,
        newest: Callable[[int, int], Any],
        size_pu: ArrayLike | None = None,
    ) -> None:
        """Take the samples up to each lane's time; `newest` is as for an `ObserverBank`.

        `size_pu` is what a defender has made the watermark since the last call.
        """
        now_s, pulled = np.zeros(self._shape[0]) + time_s, {}
        if size_pu is not None:
            self._rules["size_pu"] = size_pu
        for row, meter in self._meters.items():
            ends = meter.counts(now_s)
            count = max(int((ends - self._memory["count"][row]).max()), 1)
            pulled[row] = np.require(newest(row, count), np.float64, "W"), ends
        self.take(pulled, now_s, dict.fromkeys(pulled, self._no_marks))

    def take(
        self,
        pulled: Mapping[int, tuple[Floats, Indices]],
        until_s: Floats,
        marks: Mapping[int, Any],
    ) -> None:
        """Weigh samples, given with the counts at which they end, and mark those under a flag."""
        origin_s = self._rules["origin_s"][0]
        while True:
            stop_s = np.minimum(until_s, self._change_s - origin_s)
            for responses, (row, meter) in zip(self._responses, self._meters.items(), strict=True):
                own, goals = (self._rules[row], self._memory[row]), meter.counts(stop_s)
                sample_taker()(*own, responses, *pulled[row], goals, marks[row])
            if not len(changing := np.flatnonzero(stop_s < until_s)):
                return
            for lane in changing.tolist():
                self._learn(lane, self._change_s[lane] + SAME_TIME_S)

    def copied(self) -> Self:
        check = with_own_arrays(self)
        check._plants, check._events = list(self._plants), list(self._events)
        return check

    def _reached_s(self, lane: int) -> float:
        taken = (
            (self._memory["count"][row, lane] - 1) / x.rate_hz for row, x in self._meters.items()
        )
        return float(self._rules["origin_s"][0, lane] + max([0.0, *taken]))

    def _learn(self, lane: int, time_s: float) -> None:
        """Work out what to expect from a time until the next event."""
        (instance, meters, alike), events = self._plants[lane], self._events[lane]
        self._change_s[lane] = next_change_s(events, time_s)
        if (key := (alike, topology_at(instance.network, events, time_s))) not in self._known:
            if len(self._known) >= _MOST_RESPONSES:
                self._known.clear()
            self._known[key] = chip_responses(instance, key[1])
        self._rules["calm_hz"][:, lane] = _calm_hz(instance, events, time_s)
        for responses, row in zip(self._responses, self._meters, strict=True):
            responses[lane] = 0
            if found := self._known[key]:
                chip, self._rules["nominal_v"][row, lane] = found[row]
                responses[lane, : len(chip)] = chip
            _expect(self._rules[row, lane], meters[row], responses[lane])


def _block_s(meter: SensorSpec) -> float:
    return block_s(meter.rate_hz, meter.f_hz)


def _is_dispatch(event: Event) -> bool:
    return isinstance(event, SetPointStep) and not event.cause


def _calm_hz(instance: ScenarioInstance, events: Sequence[Event], time_s: float) -> Floats:
    """Return the frequencies between which no inverter's droop asks for nearly all its current."""
    nominal_hz, calm_hz = instance.network.f_hz, np.array([-np.inf, np.inf])
    steps = (x for x in events if isinstance(x, SetPointStep))
    told = sorted(
        (x for x in steps if x.at_s < time_s <= (x.end_s or math.inf)), key=lambda x: x.at_s
    )
    for unit in (x for x in instance.scenario.inverters if x.law.is_forming):
        for step in (x for x in told if x.inverter == unit.name):
            unit = unit.model_copy(update=step.changes)
        room = (_NEAR_LIMIT * unit.current_limit_pu) ** 2 - (unit.q_var / unit.rating_va) ** 2
        spare = unit.p_w / unit.rating_va + math.sqrt(max(room, 0)) * np.array([-1, 1])
        low, high = (unit.f_hz or nominal_hz) + unit.droop_pu * nominal_hz * spare
        calm_hz[:] = max(calm_hz[0], low), min(calm_hz[1], high)
    return calm_hz


def _block_noise(meter: SensorSpec) -> tuple[Floats, Floats]:
    """Return the variance of each level's block mean, and the share to take from the waves."""
    scale = np.array([meter.full_scale.get(name, np.nan) for name in CHANNELS])
    noise, step = (
        np.array([x.get(name, 0) for name in CHANNELS]) for x in (meter.noise, meter.quantum)
    )
    is_even = math.isclose(samples := _block_s(meter) * meter.rate_hz, round(samples))
    least_pu = _LEAST_NOISE_PU if is_even else _UNEVEN_NOISE_PU
    variance = noise**2 + step**2 / 4 + (least_pu * scale) ** 2
    (va, ia), (v, p) = variance[[0, 3]], scale[LEVELS][:2]
    of_power = ia * v**2 + 0.5 * va * (p / v) ** 2
    own, of_waves = variance[LEVELS], np.array([va, of_power, of_power, np.nan])
    share = np.nan_to_num(own / (own + of_waves)) * meter.is_redundant
    held = (1 + meter.loss_pu) / max(1 - meter.loss_pu, 0.01) + meter.jitter_s * meter.rate_hz
    return own * (1 - share) * held / samples, share


def _expect(rules: Any, meter: SensorSpec, response: Floats) -> None:
    """Fill in a sensor's rules from its noise and from how much of the dither reaches it."""
    rules["rate_hz"], rules["block_s"] = meter.rate_hz, _block_s(meter)
    per_point = rules["usual_pu"] ** 2 * rules["block_s"] / (POINTS_A_BLOCK * rules["chip_s"])
    steps = response[POINTS_A_BLOCK:] - response[:-POINTS_A_BLOCK]
    shown, moved = (per_point * np.square(x).sum(axis=(0, 1)) for x in (response, steps))
    variance, rules["waves_share"] = _block_noise(meter)
    variance += _TWIN_ERROR**2 * moved
    is_shown = shown > _LEAST_SHOWN**2 * variance
    ratio = np.where(is_shown, moved / variance, 0)
    evidence = 0.5 * np.log1p(ratio).sum()
    is_checked = evidence > _LEAST_EVIDENCE
    rules["deviation"] = np.where(is_shown & is_checked, np.sqrt(variance), 0)
    rules["own_size"] = np.maximum(np.log(ratio / QUIETEST + 1) / math.log(LOUDER), _LEAST_SIZE)
    rules["owed"] = _OWED_SHARE * evidence * is_checked
