"""What a defender can work out about each link, from received signals and its own commands.

The droops tie an island's frequency and voltage to the commands and the load. So each link implies
a load, which on an honest link stands still between the steps that all links show together.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ....twin.components.sensor.settings import Sensor
from ....twin.core.arrays import Floats, Integers
from ....twin.network.modes import CLARKE
from ...core.signal_table import STEPS, SignalTable
from ...core.task import Entry, Task
from .dither import Dither

# Each kind, and the size that reads as about 1: in Hz, in pu, or in turns of phase.
UNITS = {
    "jump_f": 0.01, "jump_v": 0.002, "shift_f": 0.01, "shift_v": 0.002,
    "unrest_f": 0.02, "unrest_v": 0.004,
    "blame_f": 0.5, "blame_v": 0.5, "rival_f": 0.5, "rival_v": 0.5,
    "apart_f": 0.01, "apart_v": 0.002, "apart_angle": 0.005, "slip": 0.003, "off_droop": 0.02,
    "no_watermark": 0.3, "no_probe": 0.3,
}  # fmt: skip
_UNITS = np.c_[list(UNITS.values())]
_KEPT = slice(4, 6), slice(13, 15), slice(15, 17)  # the kinds that have a memory
_ANSWER_S = 0.03  # about how late an inverter and a meter show an order
_SETTLED_SHARE = 0.4  # of a step: its end, by which the inverters have answered
_NOISE = np.array([[0.007], [0.0014]])  # of the implied loads, in Hz and pu: what is no change
_DISPUTED = 1.5 * _NOISE[..., None]  # by which two links' implied loads have parted
_ABRUPT_HZ = 0.02  # by which the orders move in a step, beyond twice their move in the last
_ECHO_RATE = 0.3  # the weight of the newest answer to a watermark or a probe


class Phases:
    """The angle by which each of some sensors' voltages leads another's, in turns."""

    def __init__(self, table: SignalTable, kind: str, names: Sequence[str], other: str) -> None:
        self._table = table
        self._waves = np.array(
            [table.columns(f"{kind}:{x}.v{k}_v" for k in "abc") for x in (*names, other)]
        )

    def vectors(self) -> Floats:
        """Return the space vectors over (lane, sensor), with the other sensor's last."""
        return np.asarray(self._table.values[:, self._waves] @ (CLARKE[0] + 1j * CLARKE[1]))

    def turns(self) -> Floats:
        vectors = self.vectors()
        return np.asarray(np.angle(vectors[:, :-1] * vectors[:, -1:].conj()) / (2 * np.pi))


def wrapped(turns: Floats) -> Floats:
    return np.asarray(turns - np.rint(turns))


class Evidence:
    """Keeps `UNITS` for each link in the table. `entries` are their inverse hyperbolic sines."""

    def __init__(self, task: Task, links: Sequence[Sensor], phases: Phases, dither: Dither) -> None:
        self._table, self._interval_s = task.table, task.interval_s
        self._phases, self._dither, self._watermark_pu = phases, dither, task.settings.watermark_pu
        table, names = task.table, [x.name for x in links]

        def block(kinds: Sequence[str]) -> Integers:
            return np.array([table.columns(f"{kind}:{x}" for x in names) for kind in kinds])

        self.columns = dict(zip(UNITS, found := block(list(UNITS)), strict=True))
        self._found, self._shown = found, block([f"shown_{kind}" for kind in UNITS])
        self.entries = [Entry(f"{kind}.{x}", f"shown_{kind}:{x}") for kind in UNITS for x in names]
        self._before = block(["load_f", "load_v", "phase", "off_own", "watermark_hz", "probe_pu"])
        self._first = block([f"first_{x}" for x in ("f", "v", "phase", "off", "load_f", "load_v")])
        self._anchors, self._blames, self._disputes = (
            np.array([block([f"{kind}_{level}_{x}" for x in names]) for level in "fv"])
            for kind in ("anchor", "blames", "disputes")
        )
        self._nominal = task.nominal_columns(links)
        self._states = np.array(
            [
                table.columns(f"state:{x}.{key}" for x in dither.units)
                for key in ("keep", "p_w", "p_offset", "q_var", "q_offset")
            ]
        )
        self._orders = np.array(
            [table.columns(f"order_{k}:{x}" for x in dither.units) for k in "pq"]
        )
        self._ordered = table.column("ordered_hz:")
        self._lag = min(_SETTLED_SHARE / 2 + _ANSWER_S / task.interval_s, 1)  # of a step
        self._has_unit = np.array([x.inverter in dither.units for x in links])
        self._units = [
            dither.units.index(x.inverter) if x.inverter in dither.units else 0 for x in links
        ]
        # Each mean is a product of the newest samples with a row of weights.
        spans = [*((c, _SETTLED_SHARE) for c in ("f_hz", "v_v", "p_w")), ("f_hz", 1.0)]
        taken = [_newest(task, x, c, share * task.interval_s) for c, share in spans for x in links]
        self._samples = np.unique(np.concatenate(taken))
        self._means = np.array([np.isin(self._samples, x) / max(len(x), 1) for x in taken]).T

    def update(self) -> None:
        """Take in the step that has ended. The first, which is honest, shows how all stand."""
        row = self._table.values
        is_first = row[:, STEPS, None, None] == 1
        samples = row[:, self._samples]
        samples[np.isnan(samples)] = 0  # a dead bus has no frequency
        f_hz, v_v, p_w, whole_hz = (samples @ self._means).reshape(len(row), 4, -1).swapaxes(0, 1)
        levels = np.stack([f_hz, v_v / row[:, self._nominal]], axis=1)
        loads, off_droop, is_abrupt = self._against_droops(row, levels, p_w, is_first)
        phase = np.angle(self._phases.vectors()[:, :-1]) / (2 * np.pi)
        now = np.concatenate([loads, np.stack([phase, off_droop, *self._asked(row)], 1)], axis=1)
        # Nobody knows how much of an abrupt order shows yet, and a lie could hide in that doubt.
        now = np.where(is_abrupt & (np.c_[:6] != 2), row[:, self._before], now)
        loads = now[:, :2]
        change = np.where(is_first, 0, now - row[:, self._before])
        standing = np.concatenate([levels, now[:, 2:4], loads], axis=1)
        row[:, self._first] = first = np.where(is_first, standing, row[:, self._first])
        row[:, self._before], moved = now, standing - first
        unrest, worst, missing = (row[:, self._found[x]] for x in _KEPT)

        jumps = np.abs(change[:, :2])
        unrest += np.maximum(jumps - jumps.min(axis=2, keepdims=True) - _NOISE, 0)
        blame = self._blame(row, loads, is_first)
        slip = ~is_first[:, 0] * wrapped(change[:, 2] - whole_hz * self._interval_s)
        # While a load steps, an inverter is off its droop for a moment.
        is_calm = (jumps[:, :1] < 2 * _NOISE[0]) & ~is_abrupt
        checks = np.stack([slip, moved[:, 3]], axis=1) * is_calm
        worst = np.maximum(worst, np.abs(checks))
        # What was asked and did not come back remains in the implied load, or off the droop.
        questions = change[:, 4:]
        lacking = change[:, [0, 3]] / np.where(questions, questions, 1)
        is_heard = (questions != 0) & (np.abs(lacking) < 2)  # and not drowned by a change of load
        missing += is_heard * _ECHO_RATE * (lacking - missing)
        parts = jumps, np.abs(moved[:, 4:]), unrest, *blame, _apart(moved), worst, missing
        row[:, self._found] = found = np.concatenate(parts, axis=1)
        row[:, self._shown] = np.arcsinh(found / _UNITS)

    def _blame(self, row: Floats, loads: Floats, is_first: Floats) -> tuple[Floats, Floats]:
        """Whenever two links part, blame the one whose implied load has moved further.

        Return each link's net blame against all others, and against the one that it has parted
        from least. Arrays are over (lane, level, link, other link).
        """
        anchors = np.where(is_first[..., None], loads[..., None], row[:, self._anchors])
        own = loads[..., None] - anchors
        other = own.swapaxes(2, 3)
        sizes = np.abs(own - other) / _DISPUTED
        weights = (sizes > 1) * np.log1p(sizes)
        shares = (np.abs(own) - np.abs(other)) / (np.abs(own) + np.abs(other) + 1e-12)
        row[:, self._blames] = blames = row[:, self._blames] + weights * shares
        row[:, self._disputes] = disputes = row[:, self._disputes] + weights
        together = 0.5 * (own + other)  # a change of load, if it is large
        is_load = np.abs(together) > _DISPUTED
        row[:, self._anchors] = anchors + np.where(sizes > 1, own, is_load * together)
        nearest = (disputes + np.diag(np.full(loads.shape[2], np.inf))).argmin(3, keepdims=True)
        return blames.sum(axis=3), np.take_along_axis(blames, nearest, 3)[..., 0]

    def _against_droops(
        self, row: Floats, levels: Floats, p_w: Floats, is_first: Floats
    ) -> tuple[Floats, Floats, Any]:
        """Return each link's implied load and power off its droop, and whether orders leapt."""
        own, at = self._dither, self._units
        keep, p_set, p_offset, q_set, q_offset = row[:, self._states].swapaxes(0, 1)
        ratings, spans = row[:, None, own.ratings], row[:, [own.spans_hz, own.spans_pu]]
        orders = np.stack([keep * p_set, q_set], 1) / ratings + np.stack([p_offset, q_offset], 1)
        # The controller's orders move all through a step, and the samples show them late.
        earlier = np.where(is_first, orders, row[:, self._orders])
        row[:, self._orders] = orders
        idle = spans * (orders + self._lag * (earlier - orders))  # each level, if nothing is drawn
        idle[:, 0] += row[:, own.commands]
        loads = _mean(idle, ratings / spans) - levels
        off_pu = (idle[:, 0, at] - levels[:, 0]) / spans[:, 0, at] - p_w / ratings[:, 0, at]
        ordered_hz = np.abs(_mean(spans * (orders - earlier), ratings / spans)[:, 0, 0])
        is_abrupt = ordered_hz > 2 * row[:, self._ordered] + _ABRUPT_HZ
        row[:, self._ordered] = ordered_hz
        return loads, self._has_unit * off_pu, is_abrupt[:, None, None]

    def _asked(self, row: Floats) -> tuple[Floats, ...]:
        """Return the frequency that the watermark adds, and the power that the probe does."""
        own = self._dither
        span_hz = _mean(row[:, own.spans_hz], row[:, own.ratings] / row[:, own.spans_hz])
        marked_hz = self._watermark_pu * row[:, own.signs[:1]] * span_hz
        probed_pu = self._has_unit * own.probe_pu(row)[:, self._units]
        return np.broadcast_arrays(marked_hz, probed_pu)


def _apart(moved: Floats) -> Floats:
    """Return how far each link's frequency, voltage and phase lie from the nearest other's."""
    gaps = moved[:, :3, :, None] - moved[:, :3, None, :]
    gaps[:, 2] = wrapped(gaps[:, 2])
    return np.sort(np.abs(gaps), axis=3)[..., min(1, moved.shape[2] - 1)]


def _mean(values: Floats, weights: Floats) -> Floats:
    return np.asarray((values * weights).sum(axis=-1) / weights.sum(axis=-1))[..., None]


def _newest(task: Task, sensor: Sensor, channel: str, span_s: float) -> Integers:
    """Return the columns of a signal's samples over this time, or none if it is not measured."""
    count = max(round(span_s * task.scenario.rate_of(sensor)), 1)
    ages = range(count * (channel in task.scenario.channels_of(sensor)))
    return task.table.columns(f"received:{sensor.name}.{channel}[-{age}]" for age in ages)
