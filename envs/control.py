"""`gridtwin/Control-v0`: track a power at the grid connection by the inverters' set-points."""

import math
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from ..twin.errors import InputError
from ..twin.live import Twin
from ..twin.plant import Plant
from ..twin.scenario.document import ScenarioSource
from ..twin.study import Draw, Study

Vector = NDArray[np.float32]

_OBSERVED = ("v_v", "p_w", "q_var", "f_hz")
_BOUND = 10.0
_VOLTAGE_UNIT_PU = 0.1
_TARGET_RANGE_PU = 0.25
_REACTIVE_WEIGHT = 0.2


class ControlEnv(gymnasium.Env[Vector, Vector]):
    """Hold the power at the grid connection on a target. docs/environment.md is the contract.

    Parameters
    ----------
    scenario, overrides
        As for `Twin`. Each episode draws the scenario anew, and lasts its `duration_s`.
    interval_s
        Simulated time of one step.
    sensor
        The sensor at the grid connection; by default the first that measures a current in the
        network.
    target_w
        A fixed target for that sensor's `p_w`; by default each episode draws one.
    """

    def __init__(
        self,
        scenario: ScenarioSource = "four_inverters",
        interval_s: float = 1e-3,
        sensor: str | None = None,
        target_w: float | None = None,
        overrides: Mapping[str, Any] | None = None,
    ) -> None:
        self._study, self.interval_s, self._fixed_target_w = (
            Study(scenario, overrides),
            interval_s,
            target_w,
        )
        draw = self._study.draw(0)
        drawn = draw.scenario
        if not 0.999 * drawn.solver_step_s <= interval_s <= drawn.duration_s:
            span = f"step_s ({drawn.solver_step_s:g}) and duration_s ({drawn.duration_s:g})"
            raise InputError(f"interval_s is {interval_s}, but must lie between {span}")
        self._units = [
            k for k, unit in enumerate(drawn.inverters) if "p_w" in drawn.set_points_of(unit.name)
        ]
        if not self._units:
            raise InputError("Control-v0 needs a scenario with an inverter that takes set-points")
        sensor = sensor or _connection(draw)
        self._tracked = (f"{sensor}.p_w", f"{sensor}.q_var")
        drawn.signal_position(self._tracked[0])
        self._signals = tuple(
            f"{s.name}.{channel}"
            for s in drawn.sensors
            for channel in drawn.channels_of(s)
            if channel in _OBSERVED
        )
        self.action_names = [
            f"{drawn.inverters[k].name}.{key}" for k in self._units for key in ("p_w", "q_var")
        ]
        self.observation_names = [*self._signals, "target.p_w", "target.q_var"]
        self.action_space = Box(-1.0, 1.0, (len(self.action_names),), np.float32)
        self.observation_space = Box(-_BOUND, _BOUND, (len(self.observation_names),), np.float32)
        self.twin: Twin | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Vector, dict[str, Any]]:
        super().reset(seed=seed)
        drawn_seed = int(self.np_random.integers(2**62))
        self.twin = twin = Twin(self._study, drawn_seed if seed is None else seed)
        ratings = [twin.scenario.inverters[k].rating_va for k in self._units]
        self._ratings, self._total_va = [rating for rating in ratings for _ in "pq"], sum(ratings)
        self._steps_left = math.ceil(twin.scenario.duration_s / self.interval_s - 1e-6)
        p_w, q_var = twin.read(self._tracked).tolist()
        p_w += self._total_va * self.np_random.uniform(-_TARGET_RANGE_PU, _TARGET_RANGE_PU)
        self._target = (p_w if self._fixed_target_w is None else self._fixed_target_w), q_var
        self._centres, self._gains = np.array(
            [self._normalisation(twin, name) for name in self._signals]
        ).T
        self._raw = np.array(
            [0.0] * len(self._signals) + [x / self._total_va for x in self._target]
        )
        return self._observe(twin), {"seed": drawn_seed if seed is None else seed}

    def step(self, action: Vector) -> tuple[Vector, float, bool, bool, dict[str, Any]]:
        if (plant := self.twin) is None:
            raise gymnasium.error.ResetNeeded("call reset before step")
        plant.command(self._set_points(action))
        plant.advance(self.interval_s)
        self._steps_left -= 1
        terms = self._reward_terms(plant)
        return self._observe(plant), sum(terms.values()), False, self._steps_left <= 0, terms

    def _set_points(self, action: Vector) -> dict[str, float]:
        array = np.asarray(action)
        shares = array.tolist()
        if array.shape != self.action_space.shape or not math.isfinite(sum(shares)):
            raise InputError(
                f"an action is {len(self.action_names)} finite numbers, not {action!r}"
            )
        return {
            name: rating * (share if -1 <= share <= 1 else math.copysign(1, share))
            for name, rating, share in zip(self.action_names, self._ratings, shares, strict=True)
        }

    def _reward_terms(self, plant: Plant) -> dict[str, float]:
        p_w, q_var = plant.read(self._tracked, truth=True).tolist()
        return {
            "reward_p": -abs(p_w - self._target[0]) / self._total_va,
            "reward_q": -_REACTIVE_WEIGHT * abs(q_var - self._target[1]) / self._total_va,
        }

    def _observe(self, plant: Plant) -> Vector:
        np.multiply(plant.read(self._signals) - self._centres, self._gains, out=self._raw[:-2])
        bounded: Vector = np.maximum(np.minimum(self._raw, _BOUND), -_BOUND, dtype=np.float32)
        return bounded

    def _normalisation(self, twin: Twin, signal: str) -> tuple[float, float]:
        """Return what reads as zero, and the gain."""
        if signal.endswith(".v_v"):
            return twin.nominal(signal), 1 / (_VOLTAGE_UNIT_PU * twin.nominal(signal))
        return (
            (twin.nominal(signal), 1.0) if signal.endswith(".f_hz") else (0.0, 1 / self._total_va)
        )


def _connection(draw: Draw) -> str:
    for sensor, spot in zip(draw.scenario.sensors, draw.spots, strict=True):
        if spot.element and spot.element.kind != "inverter":
            return sensor.name
    raise InputError("Control-v0 needs a sensor on the grid connection: an ext_grid, line or trafo")
