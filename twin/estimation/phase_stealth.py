"""Stealthy false data on an unbalanced network: the phasors of loads that are not there."""

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.linalg import qr, solve_triangular

from ..components.switchgear import check_phases
from ..core.arrays import Array
from ..core.errors import Place
from ..core.signals import COLUMNS
from .phase_estimator import PhaseEstimator
from .phasors import IMAGINARY, REAL, WAVES
from .stealth import SEEN_SIGMA, UNCHANGED_PU, Stealth, StealthAims

_ITERATIONS = 5
# A unit of the state costs as much as this error at another bus, which keeps false loads in scale.
# Where the estimator has no phasors it leans on the loads' plans, so they must stay near those.
_STATE_COST_PU, _PLANNED_STATE_COST_PU = 1e-3, 1.0
_MISSED_PU, _RCOND = 1e-5, 1e-12


class PhaseChange(NamedTuple):
    """Over (sensor of the estimator, wave or level)."""

    honest: Array  # phasors, like the next
    phasors: Array
    ignored: Array  # the part of the levels' change that a linear attacker leaves out


class PhaseStealth(Stealth):
    """Its state error is in what is injected, so every phase keeps its zero injections."""

    def __init__(
        self, estimator: PhaseEstimator, attack: StealthAims, seed: int, place: Place
    ) -> None:
        super().__init__(known := estimator.known, attack, seed, place)
        self.estimator, model = estimator, estimator.model
        self._response = (
            model.response_with(self._errors) if attack.model_error_pu else model.response
        )
        # By a bus's row, which of its four voltages, and whether it is the angle.
        aims = {(int(row), 0, True): 0.0 for row in model.reference_rows}
        for k, (aim, bus) in enumerate(zip(attack.errors, self._buses, strict=True)):
            row = model.bus_rows[int(bus.element.key)]
            if aim.phases:
                check_phases(
                    aim.phases, known.network.phases(bus.element), bus, (*place, "errors", k)
                )
            for column in [1 + "abc".index(phase) for phase in aim.phases or ""] or [0]:
                if aim.angle_deg is not None:
                    aims[row, column, True] = float(np.radians(aim.angle_deg))
                if aim.v_pu is not None:
                    aims[row, column, False] = aim.v_pu
        rows, columns, is_angle = np.array(list(aims)).T
        self._aimed, self._is_angle = (rows, columns), is_angle.astype(bool)
        self._amounts = np.array(list(aims.values()))
        voltages = self._response.buses[:, 1:][model.patterns != 0]
        is_timed = estimator.meters.is_timed[known.sensors].all()
        cost_pu = _STATE_COST_PU if is_timed else _PLANNED_STATE_COST_PU
        self._costs = _triangle(voltages, cost_pu * np.eye(voltages.shape[1]))
        self._firmness = cost_pu / _STATE_COST_PU  # of a deviation at a sensor not in hand
        self._refuse_if_visible(place)
        self._levers = self._levers_for(self.held)
        self.is_held = np.isin(known.sensors, list(self.held))

    def _fixed(self, held: Collection[int]) -> Array:
        """Return the phasors that must not change, in deviations for a unit of the state."""
        weighted = self._response.sensors / self.estimator.wave_deviations[..., None]
        is_fixed = ~np.isin(self.estimator.known.sensors, list(held))
        return np.asarray(weighted[is_fixed].reshape(-1, weighted.shape[2]))

    def _levers_for(self, held: Collection[int]) -> Array:
        """Return for each aim the change of state that moves its voltage at the least cost."""
        costs = _triangle(self._firmness * self._fixed(held), self._costs)
        aimed = self._response.buses[self._aimed]
        return np.asarray(
            solve_triangular(costs, solve_triangular(costs, aimed.conj().T, trans="C"))
        )

    def _error(self, x: Array, levers: Array) -> tuple[Array, float]:
        """Return the change of state that meets the aims, and by how much it misses them."""
        v = self.estimator.model.response.buses[self._aimed] @ x
        moves, change = self._response.buses[self._aimed] @ levers, np.zeros_like(v)
        across = 1j * np.exp(1j * (np.angle(v) + self._amounts))
        wanted = np.where(self._is_angle, 0, np.abs(v) + self._amounts)
        for _ in range(_ITERATIONS):
            # Each aim sets the part of its voltage that lies along one direction.
            way = np.where(self._is_angle, across, np.exp(1j * np.angle(v + change)))
            gaps = wanted - (way.conj() * v).real
            shares = (
                way * np.linalg.lstsq((way.conj()[:, None] * moves * way).real, gaps, _RCOND)[0]
            )
            change = moves @ shares
        return levers @ shares, float(np.abs((way.conj() * change).real - gaps).max())

    def _would_do(self, held: Collection[int]) -> bool:
        c, missed = self._error(self.estimator.model.planned, self._levers_for(held))
        return missed < _MISSED_PU and np.abs(self._fixed(held) @ c).max(initial=0) < SEEN_SIGMA

    def change(self, values: Mapping[str, float] | Array) -> PhaseChange:
        """Given honest values, return what the attack does to the sensors in hand."""
        model = self.estimator.model
        x = self.estimator.solve(self.estimator.ordered(values)[None]).x[0]
        honest = model.response.sensors @ x
        added = self._response.sensors @ self._error(x, self._levers)[0] * self.is_held[:, None]
        (before, gradients), (after, _) = model.levels(honest), model.levels(honest + added)
        ignored = after - before - (gradients @ added[..., None])[..., 0].real
        return PhaseChange(honest, added, ignored * (not self.is_exact))

    def changed_sensors(self, values: Mapping[str, float], full_scale: Array) -> set[str]:
        rows = self.estimator.known.sensors
        is_changed: Array = (
            np.abs(self.change(values).phasors) > UNCHANGED_PU * full_scale[rows, :WAVES]
        )
        return {self._names[k] for k in compress(rows, map(any, is_changed))}

    def offsets(self, values: Mapping[str, float] | Array) -> dict[str, float]:
        estimator, (honest, added, ignored) = self.estimator, self.change(values)
        levels = estimator.model.levels(honest + added)[0] - estimator.model.levels(honest)[0]
        changes = estimator.by_signal(levels - ignored, added).tolist()
        found = zip(estimator.signals, estimator.places[0], changes, strict=True)
        return {signal: change for signal, row, change in found if row in self.held}


class ForgedWaves(NamedTuple):
    """What attacks add to each sensor of the estimator, until their next look."""

    waves: Array  # peak phasors
    first_angle: Array  # of sample 0, like the angle from one sample to the next
    sample_angle: Array
    follows_waves: Array  # whether its levels are worked out from each instant's waves
    levels: Array  # beyond what follows from the waves


def forged_waves(
    attacks: Sequence[tuple[PhaseStealth, float]], values: Array, time_s: float
) -> ForgedWaves:
    """Join attacks of some strength, given the truth as `PhasorMeters.extended` returns it."""
    estimator = attacks[0][0].estimator
    model, meters, rows = estimator.model, estimator.meters, estimator.known.sensors
    changes = [(stealth.change(values[estimator.places]), share) for stealth, share in attacks]
    honest, added = changes[0][0].honest, np.sum([k * x.phasors for x, k in changes], axis=0)
    levels = model.levels(honest + added)[0] - model.levels(honest)[0]
    is_averaged = np.array([meters.samplings[k].averages_levels for k in rows], bool)
    follows = np.asarray(model.phases.all(axis=1) & ~is_averaged)
    levels = levels * ~follows[:, None] - np.sum([k * k * x.ignored for x, k in changes], axis=0)
    # One angle and one frequency for each island keep its false waves true to each other.
    islands = estimator.known.islands[estimator.known.sensor_nodes]
    nominal_hz = estimator.known.network.f_hz
    same, own = islands[:, None] == islands, values[rows]
    seen = np.nan_to_num(own[:, REAL] + 1j * own[:, IMAGINARY])
    turn = np.exp(1j * np.angle(same @ np.vecdot(honest[:, :3], seen[:, :3])))
    is_live = same & np.isfinite(deviation := own[:, COLUMNS["f_hz"]] - nominal_hz)
    deviation = is_live @ np.nan_to_num(deviation) / is_live.sum(axis=1).clip(1)
    speed, instant_s = math.tau * (nominal_hz + deviation), time_s - meters.lag_s(is_truth=True)
    first_angle = -speed * meters.filter_s[rows] - math.tau * deviation * instant_s
    waves = math.sqrt(2) * added * turn[:, None]
    return ForgedWaves(waves, first_angle, speed / meters.rates_hz[rows], follows, levels)


def _triangle(*matrices: Array) -> Array:
    """Return the square matrix R for which |R x| is the length of all these times x."""
    return np.asarray(qr(np.vstack(matrices), mode="r")[0][: matrices[0].shape[1]])
