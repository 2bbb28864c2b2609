"""Weighted least squares over the parameters, and how well the record pins each of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from ..twin.core.arrays import Array
from ..twin.core.errors import InputError
from ..twin.core.progress import Progress
from .candidates import Candidates, Run, RunOrError
from .comparison import Mismatch, lead_angle, mismatch

# Shares of a parameter's scale.
_STEP = 0.005
_PRIOR = 3.0  # so wide that it only keeps what the record cannot see from wandering
_DETERMINED = 0.05
_SETTLED = 1e-4

_CONFIDENCE = 1.96  # deviations to either side, for 95%
_LEAST_NOISE_PU = 1e-5
_SHIFTS_S = np.arange(-16, 16) * 0.4e-3
_ROUNDS = 3  # of weighing the signals anew
_MOST_TRIES = 25
_TANGLED = 0.8
_LIKE_NOISE, _MOST_PERSISTENCE = 0.5, 0.98


class Fitted(NamedTuple):
    """One parameter's result. One that the record cannot determine has a `doubt`."""

    key: str
    start: float
    value: float
    uncertainty: float  # half of the 95% interval
    doubt: str | None


class ParameterFit:
    """Works in x, which is each parameter's change over its scale, plus one."""

    def __init__(self, each: list[Candidates]) -> None:
        """`each` holds the scenario of one record. All have the same parameters."""
        self._each, self.traces = each, [trace for own in each for trace in own.traces]
        self._parameters = parameters = each[0].parameters
        self._start, self._scale, low, high = np.array(
            [(p.start, p.scale, p.low, p.high) for p in parameters]
        ).T
        self._low, self._high = (1 + (x - self._start) / self._scale for x in (low, high))
        self._x = np.ones(len(parameters))
        unshifted = self._run()
        for own in each:
            if not own.is_in_phase:
                own.start_at_angle(lead_angle(own.traces, unshifted))
        self.before = self.after = self._run()
        self._full_scale = {name: x for own in each for name, x in own.full_scale.items()}
        self._deviations = dict(self._full_scale)

    @property
    def values(self) -> Array:
        return self._values(self._x)

    @property
    def is_explained(self) -> bool:
        return self._persistence() < _LIKE_NOISE

    def solve(self, progress: Progress) -> list[Fitted]:
        is_free = np.ones(len(self._x), bool)
        for done in range(_ROUNDS):
            progress(done / (_ROUNDS + 1))
            if done:
                self._try_other_times()
            jacobian = self._improve(is_free)
        progress(_ROUNDS / (_ROUNDS + 1))
        persistence, spread = self._persistence(), np.mean(self._residuals(self.after) ** 2)
        jacobian *= np.sqrt((1 - persistence) / (1 + persistence) / max(spread, 1))
        covariance = _covariance(jacobian)
        doubts = [self._doubt(k, jacobian, covariance) for k in range(len(is_free))]
        # What the record leaves open goes back to its start, the worst first. That may pin others.
        while is_free.any():
            variances = _covariance(jacobian[:, is_free]).diagonal()
            # A rough value still beats a start that the record rules out.
            variances = variances * ((self._x[is_free] - 1) ** 2 < _CONFIDENCE**2 * variances)
            if variances.max() <= _DETERMINED**2:
                break
            is_free[np.flatnonzero(is_free)[variances.argmax()]] = False
        if not is_free.all():
            self._x[~is_free] = 1
            self.after = self._run()
            if is_free.any():
                self._improve(is_free)
        margins = _CONFIDENCE * np.sqrt(covariance.diagonal()) * self._scale
        rows = zip(self._parameters, self.values.tolist(), margins.tolist(), doubts, strict=True)
        return [Fitted(p.key, p.start, value, margin, doubt) for p, value, margin, doubt in rows]

    def errors(self, run: Run) -> dict[str, float]:
        """Return the RMS difference from the record, in each signal's unit."""
        return {k: float(np.sqrt(np.mean(np.abs(x) ** 2))) for k, x in self.difference(run).items()}

    def difference(self, run: Run) -> dict[str, Array]:
        return self._mismatch(run).by_signal

    def _values(self, x: Array) -> Array:
        return np.asarray(self._start + (x - 1) * self._scale)

    def _runs(self, points: list[Array]) -> list[RunOrError]:
        """Return each point's signals in all records, or the first error."""
        return [
            _joined(runs) for runs in zip(*(own.run(points) for own in self._each), strict=True)
        ]

    def _mismatch(self, run: Run) -> Mismatch:
        found = [mismatch(x.traces, run, self._deviations, x.is_in_phase) for x in self._each]
        by_signal = {name: x for own in found for name, x in own.by_signal.items()}
        return Mismatch(by_signal, np.concatenate([own.angle for own in found]))

    def _run(self) -> Run:
        if isinstance(outcome := self._runs([self.values])[0], Exception):
            raise outcome
        return outcome

    def _residuals(self, outcome: RunOrError) -> Array:
        if isinstance(outcome, Exception):  # the optimiser then takes a shorter step
            return self._residuals(self.after) * np.nan
        by_signal, angle = self._mismatch(outcome)
        scaled = [x / self._deviations[name] for name, x in by_signal.items()]
        parts = [x.real for x in scaled] + [x.imag for x in scaled if np.iscomplexobj(x)]
        return np.concatenate([*parts, angle])

    def _try_other_times(self) -> None:
        """A fault fits nearly as well a few milliseconds off, where a descent can come to rest."""
        for k, parameter in enumerate(self._parameters):
            if parameter.is_time:
                points = np.tile(self._x, (len(_SHIFTS_S), 1))
                points[:, k] += _SHIFTS_S / self._scale[k]
                points = points.clip(self._low, self._high)
                outcomes = self._runs([self._values(point) for point in points])
                costs = [np.sum(self._residuals(outcome) ** 2) for outcome in outcomes]
                self._x = points[np.nanargmin(costs)]

    def _improve(self, is_free: Array) -> Array:
        """Weigh each signal by its present error, fit, and return the residuals' Jacobian."""
        errors, full_scale = self.errors(self.after), self._full_scale
        self._deviations = {
            x.name: max(
                errors[x.name] / np.sqrt(1 + x.is_wave), _LEAST_NOISE_PU * full_scale[x.name]
            )
            for x in self.traces
        }

        def whole(free: Array) -> Array:
            x = self._x.copy()
            x[is_free] = free
            return x

        def residuals(free: Array) -> Array:
            outcome = self._runs([self._values(whole(free))])[0]
            return np.append(self._residuals(outcome), (free - 1) / _PRIOR)

        def jacobian(free: Array) -> Array:
            return np.vstack([self._slopes(whole(free), is_free), np.eye(len(free)) / _PRIOR])

        found = least_squares(
            residuals,
            self._x[is_free],
            jacobian,
            (self._low[is_free], self._high[is_free]),
            xtol=_SETTLED,
            ftol=_SETTLED,
            max_nfev=_MOST_TRIES,
        )
        self._x = whole(found.x)
        self.after = self._run()
        return np.asarray(found.jac[: -len(found.x)])

    def _slopes(self, x: Array, is_free: Array) -> Array:
        """Central differences, or one-sided where the plant has no solution on the other side."""
        steps = _STEP * np.eye(len(x))[is_free]
        points = [x + sign * step for step in steps for sign in (1, -1)]
        outcomes = self._runs([self._values(point) for point in points])
        columns = []
        for k, pair in enumerate(zip(outcomes[::2], outcomes[1::2], strict=True)):
            sound = sum(not isinstance(outcome, Exception) for outcome in pair)
            if not sound:
                key = self._parameters[np.flatnonzero(is_free)[k]].key
                raise InputError(f"cannot fit {key}: {pair[0]}")
            above, below = (
                self._residuals(
                    self._runs([self._values(x)])[0] if isinstance(outcome, Exception) else outcome
                )
                for outcome in pair
            )
            columns.append((above - below) / (sound * _STEP))
        return np.stack(columns, axis=1)

    def _persistence(self) -> float:
        """Errors that persist from block to block are a wrong model's, and average out less."""
        r = self._residuals(self.after)
        return float(np.clip(r[1:] @ r[:-1] / max(r @ r, len(r)), 0, _MOST_PERSISTENCE))

    def _doubt(self, k: int, jacobian: Array, covariance: Array) -> str | None:
        spreads = np.sqrt(covariance.diagonal())
        if spreads[k] <= _DETERMINED:
            is_bound = min(self._x[k] - self._low[k], self._high[k] - self._x[k]) < _SETTLED
            return "the fit ended at its limit" if is_bound else None
        if np.linalg.norm(jacobian[:, k]) * _DETERMINED < 1:
            return "it has too little effect on the recorded signals"
        kinship = np.abs(covariance[k] / spreads / spreads[k])
        kinship[k] = 0
        others = np.flatnonzero(kinship >= min(_TANGLED, kinship.max()))
        return f"its effect is like that of {', '.join(self._parameters[j].key for j in others)}"


def _joined(outcomes: Sequence[RunOrError]) -> RunOrError:
    run: Run = {}
    for outcome in outcomes:
        if isinstance(outcome, Exception):
            return outcome
        run |= outcome
    return run


def _covariance(jacobian: Array) -> Array:
    return np.linalg.inv(jacobian.T @ jacobian + np.eye(jacobian.shape[1]) / _PRIOR**2)
