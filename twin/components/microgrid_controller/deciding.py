"""The controller, in one lane. It sees two sensors as received, and commands over a link.

Its message to each grid-forming inverter is the same, in pu of that inverter's rating: keep a share
of your own dispatch, and add this active and reactive power.
"""

import math

from ...core.signals import CHANNEL_COUNT, COLUMNS, RECEIVED, Tape
from ...simd.layout import Struct, Table
from ...simd.values import Real, clip, kernel, rare_kernel
from ...solver.cycles import over_cycle
from ..inverter.state import InverterTables
from ..sensor.links import newest_arrived
from ..sensor.state import SensorTables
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


class ControllerState(Struct):
    """Powers are in pu of the total rating of the inverters that it commands."""

    sensor: int
    grid_sensor: int
    period_steps: int
    period_s: float
    delay_s: float
    nominal_v: float
    delay_periods: int
    jitter_periods: int
    loss: Real
    key: Real
    due: Real
    mode: Real
    order: Real
    timer_s: Real
    alarm_timer_s: Real
    exchange: Real  # apparent power at the connection, a moment ago
    sheddable: Real
    rating_va: Real
    droop_pu: Real
    q_droop_pu: Real
    dispatch_pu: Real  # the inverters' own, together
    holds_p: Real
    holds_q: Real
    p_w: Real
    q_var: Real
    keep: Real
    p_extra: Real
    q_extra: Real


class Message(Struct):
    """One command on its way to the inverters."""

    keep: Real
    p_offset: Real
    q_offset: Real


class ControllerTables(SensorTables, InverterTables):
    """The solver's state, with the controller."""

    controllers: Table[ControllerState]
    messages: Table[Message]


@kernel
def _standing_in(lane: ControllerTables, row: int) -> int:
    """Return the sensor whose voltage a defender gives it for this one's."""
    number = int(lane.sensors[row].stand_in)
    return number - 1 if 0 < number <= len(lane.sensors) else row


@rare_kernel
def _reading(lane: ControllerTables, tape: Tape, w: int, row: int, column: int) -> float:
    """Return a received signal over the last cycle, or what a defender gives in its place."""
    substitute = lane.channels[row * CHANNEL_COUNT + column].substitute
    if not math.isnan(substitute):
        return substitute
    sensor = lane.sensors[row if _P <= column <= _Q else _standing_in(lane, row)]
    newest = sensor.first_row + int(sensor.samples) - 1
    return over_cycle(tape[w, RECEIVED], newest, column, sensor.samples_per_cycle)


@kernel
def _is_healthy(v_pu: float, df_hz: float) -> bool:
    return 0.85 < v_pu < 1.12 and abs(df_hz) < 0.5


@kernel
def _has_held(own: ControllerState, timer: float, holds: bool) -> float:
    return timer + own.period_s if holds or timer < 0 else 0.0


@kernel
def _order(lane: ControllerTables, own: ControllerState, order: int, mode: int) -> None:
    own.order, own.mode, lane.is_alarmed = float(order), float(mode), 1.0
    own.exchange = 0.0
    own.timer_s = own.alarm_timer_s = -own.delay_s  # wait for the order to take effect


@kernel
def _while_connected(lane: ControllerTables, own: ControllerState, tape: Tape, w: int) -> None:
    p = _reading(lane, tape, w, own.sensor, _P) / own.rating_va
    q = _reading(lane, tape, w, own.sensor, _Q) / own.rating_va
    v_pu = _reading(lane, tape, w, own.sensor, _V) / own.nominal_v
    df_hz = _reading(lane, tape, w, own.sensor, _F) - lane.f_hz
    rate, is_leaving = INTEGRAL_RATE * own.period_s, own.mode == LEAVING
    if is_leaving:
        own.p_extra, own.q_extra = own.p_extra - rate * p, own.q_extra - rate * q
    else:
        p_error = own.p_w / own.rating_va - p
        q_error = own.q_var / own.rating_va - q
        own.p_extra += rate * (p_error if own.holds_p else -own.p_extra)
        own.q_extra += rate * (q_error if own.holds_q else -own.q_extra)
    own.keep += _HANDOVER_RATE * own.period_s * (1 - own.keep)
    # With the grid gone upstream, the exchange stops at once or the droop moves the frequency.
    is_quiet = math.hypot(p, q) < 0.5 * _QUIET_PU
    has_stopped = own.alarm_timer_s > 0 or own.exchange > 1.5 * _QUIET_PU
    is_alone = is_quiet and (has_stopped or abs(df_hz) > 0.03)
    own.exchange += min(own.period_s / _EXCHANGE_MEMORY_S, 1) * (math.hypot(p, q) - own.exchange)
    own.alarm_timer_s = _has_held(own, own.alarm_timer_s, is_alone or not _is_healthy(v_pu, df_hz))
    own.timer_s = _has_held(own, own.timer_s, is_leaving)
    if own.alarm_timer_s > 2 * _CONFIRM_S:
        _order(lane, own, OPEN_ON_GRID_LOSS, ISLANDED)
    elif is_leaving and (math.hypot(p, q) < _QUIET_PU or own.timer_s > 2):
        _order(lane, own, OPEN_AS_PLANNED, ISLANDED)


@kernel
def _while_islanded(lane: ControllerTables, own: ControllerState, tape: Tape, w: int) -> float:
    """Restore frequency and voltage, or match the grid's. Return the frequency to aim at."""
    v_pu = _reading(lane, tape, w, own.sensor, _V) / own.nominal_v
    df_hz = _reading(lane, tape, w, own.sensor, _F) - lane.f_hz
    grid_pu = _reading(lane, tape, w, own.grid_sensor, _V) / own.nominal_v
    grid_hz = _reading(lane, tape, w, own.grid_sensor, _F) - lane.f_hz
    aim_pu, aim_hz, is_in_step = 1.0, 0.0, False
    has_phase = lane.sensors[own.sensor].stand_in >= 0
    if own.mode == JOINING and has_phase and _is_healthy(grid_pu, grid_hz):
        ahead = phase_now(lane, tape, w, own.grid_sensor, grid_hz)
        ahead -= phase_now(lane, tape, w, _standing_in(lane, own.sensor), grid_hz)
        angle = math.atan2(math.sin(ahead), math.cos(ahead))
        aim_pu = grid_pu
        aim_hz = grid_hz + clip(_SLIP_HZ_PER_RAD * angle, -_MOST_SLIP_HZ, _MOST_SLIP_HZ)
        is_in_step = (
            abs(angle) < _SYNC_RAD
            and abs(grid_hz - df_hz) < _SYNC_HZ
            and abs(grid_pu - v_pu) < _SYNC_PU
        )
    rate = INTEGRAL_RATE * own.period_s
    if not math.isnan(df_hz):  # a dead island has no frequency to restore
        own.p_extra += rate * clip(aim_hz - df_hz, -0.5, 0.5) / (lane.f_hz * own.droop_pu)
    own.q_extra += rate * clip(aim_pu - v_pu, -0.05, 0.05) / own.q_droop_pu
    own.keep -= _HANDOVER_RATE * own.period_s * own.keep
    is_overloaded = (own.dispatch_pu + own.p_extra >= 1 and df_hz < -0.03) or v_pu < 0.85
    own.alarm_timer_s = _has_held(own, own.alarm_timer_s, is_overloaded or df_hz < -1)
    own.timer_s = _has_held(own, own.timer_s, is_in_step)
    if own.timer_s > _CONFIRM_S:
        _order(lane, own, CLOSE, CONNECTED)
    elif own.alarm_timer_s > 2 * _CONFIRM_S and own.sheddable > 0:
        _order(lane, own, SHED, int(own.mode))
    return aim_hz


@rare_kernel
def _supervise(lane: ControllerTables, own: ControllerState, tape: Tape, w: int) -> None:
    if own.due <= lane.step:
        aim_hz = 0.0
        if own.mode < ISLANDED:
            _while_connected(lane, own, tape, w)
        else:
            aim_hz = _while_islanded(lane, own, tape, w)
        own.p_extra = clip(own.p_extra, -1 - own.dispatch_pu, 1 - own.dispatch_pu)
        own.q_extra = clip(own.q_extra, -2.0, 2.0)
        count, sent = len(lane.messages), int(own.due) // own.period_steps
        message = lane.messages[sent % count]
        shared = (1 - own.keep) * own.dispatch_pu + aim_hz / (lane.f_hz * own.droop_pu)
        message.keep = own.keep
        message.p_offset = own.p_extra + shared
        message.q_offset = own.q_extra
        for row in range(len(lane.inverters)):
            unit, key = lane.inverters[row], int(own.key) + row
            held = int(unit.newest_message)
            delay = own.delay_periods
            jitter = own.jitter_periods
            newest = newest_arrived(sent, held, delay, jitter, own.loss, key)
            unit.newest_message = newest
            if unit.is_commanded and newest != held and not unit.is_cut:
                arrived = lane.messages[newest % count]
                unit.keep = arrived.keep
                unit.p_offset = arrived.p_offset
                unit.q_offset = arrived.q_offset
        own.due += own.period_steps
    lane.due = min(lane.due, own.due)


@kernel
def supervise(lane: ControllerTables, tape: Tape, w: int) -> None:
    for own in lane.controllers:
        _supervise(lane, own, tape, w)
