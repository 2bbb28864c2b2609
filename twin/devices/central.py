"""The central controller, in one lane. It sees two sensors as received, and commands over a link.

Its message to each grid-forming inverter is the same, in pu of that inverter's rating: keep a share
of your own dispatch, and add this active and reactive power.
"""

import math

from ..core.signals import CHANNEL_COUNT, COLUMNS, RECEIVED, Tape
from ..cyber.links import newest_arrived
from ..simd.values import clip, kernel, rare_kernel
from ..solver.cycles import over_cycle
from ..solver.state import Central, State
from .synchronising import phase_now

CONNECTED, LEAVING, ISLANDED, JOINING = range(4)
OPEN_AS_PLANNED, OPEN_ON_GRID_LOSS, CLOSE, SHED = range(1, 5)
_V, _P, _Q, _F = (COLUMNS[name] for name in ("v_v", "p_w", "q_var", "f_hz"))

INTEGRAL_RATE = 3.0  # 1/s, of dispatch and of restoration
_HANDOVER_RATE = 4.0  # 1/s, between own dispatch and sharing by rating
_CONFIRM_S = 0.1
_EXCHANGE_MEMORY_S = 0.05
_QUIET_PU = 0.02  # exchange at which a planned opening goes ahead
_SLIP_HZ_PER_RAD, _MOST_SLIP_HZ = 0.6, 0.3
_SYNC_RAD, _SYNC_HZ, _SYNC_PU = math.radians(2), 0.05, 0.01


@rare_kernel
def _reading(lane: State, tape: Tape, w: int, row: int, column: int) -> float:
    """Return a received signal over the last cycle, or what a defender gives in its place."""
    sensor, substitute = lane.sensors[row], lane.channels[row * CHANNEL_COUNT + column].substitute
    if not math.isnan(substitute):
        return substitute
    newest = sensor.first_row + int(sensor.samples) - 1
    return over_cycle(tape[w, RECEIVED], newest, column, sensor.samples_per_cycle)


@kernel
def _is_healthy(v_pu: float, df_hz: float) -> bool:
    return 0.85 < v_pu < 1.12 and abs(df_hz) < 0.5


@kernel
def _has_held(central: Central, timer: float, holds: bool) -> float:
    return timer + central.period_s if holds or timer < 0 else 0.0


@kernel
def _order(lane: State, central: Central, order: int, mode: int) -> None:
    central.order, central.mode, lane.is_alarmed = float(order), float(mode), 1.0
    central.exchange = 0.0
    central.timer_s = central.alarm_timer_s = -central.delay_s  # wait for the order to take effect


@kernel
def _while_connected(lane: State, central: Central, tape: Tape, w: int) -> None:
    p = _reading(lane, tape, w, central.sensor, _P) / central.rating_va
    q = _reading(lane, tape, w, central.sensor, _Q) / central.rating_va
    v_pu = _reading(lane, tape, w, central.sensor, _V) / central.nominal_v
    df_hz = _reading(lane, tape, w, central.sensor, _F) - lane.f_hz
    rate, is_leaving = INTEGRAL_RATE * central.period_s, central.mode == LEAVING
    if is_leaving:
        central.p_extra, central.q_extra = central.p_extra - rate * p, central.q_extra - rate * q
    else:
        p_error, q_error = (
            central.p_w / central.rating_va - p,
            central.q_var / central.rating_va - q,
        )
        central.p_extra += rate * (p_error if central.holds_p else -central.p_extra)
        central.q_extra += rate * (q_error if central.holds_q else -central.q_extra)
    central.keep += _HANDOVER_RATE * central.period_s * (1 - central.keep)
    # With the grid gone upstream, the exchange stops at once or the droop moves the frequency.
    is_quiet = math.hypot(p, q) < 0.5 * _QUIET_PU
    has_stopped = central.alarm_timer_s > 0 or central.exchange > 1.5 * _QUIET_PU
    is_alone = is_quiet and (has_stopped or abs(df_hz) > 0.03)
    central.exchange += min(central.period_s / _EXCHANGE_MEMORY_S, 1) * (
        math.hypot(p, q) - central.exchange
    )
    central.alarm_timer_s = _has_held(
        central, central.alarm_timer_s, is_alone or not _is_healthy(v_pu, df_hz)
    )
    central.timer_s = _has_held(central, central.timer_s, is_leaving)
    if central.alarm_timer_s > 2 * _CONFIRM_S:
        _order(lane, central, OPEN_ON_GRID_LOSS, ISLANDED)
    elif is_leaving and (math.hypot(p, q) < _QUIET_PU or central.timer_s > 2):
        _order(lane, central, OPEN_AS_PLANNED, ISLANDED)


@kernel
def _while_islanded(lane: State, central: Central, tape: Tape, w: int) -> float:
    """Restore frequency and voltage, or match the grid's. Return the frequency to aim at."""
    v_pu = _reading(lane, tape, w, central.sensor, _V) / central.nominal_v
    df_hz = _reading(lane, tape, w, central.sensor, _F) - lane.f_hz
    grid_pu = _reading(lane, tape, w, central.grid_sensor, _V) / central.nominal_v
    grid_hz = _reading(lane, tape, w, central.grid_sensor, _F) - lane.f_hz
    aim_pu, aim_hz, is_in_step = 1.0, 0.0, False
    if central.mode == JOINING and _is_healthy(grid_pu, grid_hz):
        ahead = phase_now(lane, tape, w, central.grid_sensor, grid_hz)
        ahead -= phase_now(lane, tape, w, central.sensor, grid_hz)
        angle = math.atan2(math.sin(ahead), math.cos(ahead))
        aim_pu, aim_hz = (
            grid_pu,
            grid_hz + clip(_SLIP_HZ_PER_RAD * angle, -_MOST_SLIP_HZ, _MOST_SLIP_HZ),
        )
        is_in_step = (
            abs(angle) < _SYNC_RAD
            and abs(grid_hz - df_hz) < _SYNC_HZ
            and abs(grid_pu - v_pu) < _SYNC_PU
        )
    rate = INTEGRAL_RATE * central.period_s
    if not math.isnan(df_hz):  # a dead island has no frequency to restore
        central.p_extra += rate * clip(aim_hz - df_hz, -0.5, 0.5) / (lane.f_hz * central.droop_pu)
    central.q_extra += rate * clip(aim_pu - v_pu, -0.05, 0.05) / central.q_droop_pu
    central.keep -= _HANDOVER_RATE * central.period_s * central.keep
    is_overloaded = (central.dispatch_pu + central.p_extra >= 1 and df_hz < -0.03) or v_pu < 0.85
    central.alarm_timer_s = _has_held(central, central.alarm_timer_s, is_overloaded or df_hz < -1)
    central.timer_s = _has_held(central, central.timer_s, is_in_step)
    if central.timer_s > _CONFIRM_S:
        _order(lane, central, CLOSE, CONNECTED)
    elif central.alarm_timer_s > 2 * _CONFIRM_S and central.sheddable > 0:
        _order(lane, central, SHED, int(central.mode))
    return aim_hz


@rare_kernel
def supervise(lane: State, central: Central, tape: Tape, w: int) -> None:
    if central.due <= lane.step:
        aim_hz = 0.0
        if central.mode < ISLANDED:
            _while_connected(lane, central, tape, w)
        else:
            aim_hz = _while_islanded(lane, central, tape, w)
        central.p_extra = clip(central.p_extra, -1 - central.dispatch_pu, 1 - central.dispatch_pu)
        central.q_extra = clip(central.q_extra, -2.0, 2.0)
        count, sent = len(lane.messages), int(central.due) // central.period_steps
        message = lane.messages[sent % count]
        shared = (1 - central.keep) * central.dispatch_pu + aim_hz / (lane.f_hz * central.droop_pu)
        message.keep, message.p_offset, message.q_offset = (
            central.keep,
            central.p_extra + shared,
            central.q_extra,
        )
        for row in range(len(lane.inverters)):
            unit, key = lane.inverters[row], int(central.key) + row
            held, delay, jitter = (
                int(unit.newest_message),
                central.delay_periods,
                central.jitter_periods,
            )
            newest = newest_arrived(sent, held, delay, jitter, central.loss, key)
            unit.newest_message = newest
            if unit.is_commanded and newest != held and not unit.is_cut:
                arrived = lane.messages[newest % count]
                unit.keep, unit.p_offset, unit.q_offset = (
                    arrived.keep,
                    arrived.p_offset,
                    arrived.q_offset,
                )
        central.due += central.period_steps
    lane.due = min(lane.due, central.due)
