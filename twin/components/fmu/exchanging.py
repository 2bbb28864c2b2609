"""FMUs in one lane: hand over what was received, step, and send the outputs as commands.

FMI 3's functions take FMI 2's parameters and then more. A C caller cleans up its own arguments, so
the longer form calls both.
"""

import math

import numpy as np

from ...core.signals import CHANNEL_COUNT, ON_STEP, RECEIVED, Tape
from ...simd.native import call_c, doubles_at, singles_at, words_at
from ...simd.noise import uniform
from ...simd.rows import put_real_at, real_at
from ...simd.values import kernel, rare_kernel
from ...solver.state import NONE
from .state import (
    BAD_OUTPUT,
    DETAIL,
    ENDED,
    EXIT_CALL,
    FAULT,
    GETTERS,
    HANDLE,
    IN_GETTING,
    IN_SETTING,
    IN_STARTING,
    IN_STEPPING,
    IS_STARTED,
    SETTERS,
    SPARE,
    STEP_CALL,
    TRANSFER_WORDS,
    VALUES,
    WANTS_TO_END,
    WARNING,
    FmuState,
    FmuTables,
)


@kernel
def _fail(block: int, fault: int, detail: int) -> bool:
    words_at(block)[FAULT], words_at(block)[DETAIL] = fault, detail
    return False


@kernel
def _is_fine(block: int, fault: int, status: int) -> bool:
    return 0 <= status <= WARNING or _fail(block, fault, status)


@kernel
def _transfer(block: int, first: int, fault: int) -> bool:
    words = words_at(block)
    for k in range(first, first + 2 * TRANSFER_WORDS, TRANSFER_WORDS):
        arguments = words[HANDLE], words[k + 1], words[k + 2], words[k + 3], words[k + 4]
        if words[k] and not _is_fine(block, fault, call_c(words[k], arguments)):
            return False
    return True


@kernel
def _hand_over(lane: FmuTables, own: FmuState, tape: Tape, w: int, block: int) -> bool:
    for row in range(own.first_input, own.end_input):
        wire = lane.fmu_inputs[row]
        value = lane.channels[wire.sensor * CHANNEL_COUNT + wire.column].substitute
        if math.isnan(value):
            sensor = lane.sensors[wire.sensor]
            value = tape[w, RECEIVED, sensor.first_row + int(sensor.samples) - 1, wire.column]
        if wire.is_single:
            singles_at(words_at(block)[VALUES] + wire.offset)[0] = value / wire.scale
        else:
            doubles_at(words_at(block)[VALUES] + wire.offset)[0] = value / wire.scale
    return _transfer(block, SETTERS, IN_SETTING)


@kernel
def _step(own: FmuState, block: int) -> bool:
    """The first inputs arrive during initialisation, so that the FMU can start from them."""
    words, spare = words_at(block), block + 8 * SPARE
    if not words[IS_STARTED]:
        if not _is_fine(block, IN_STARTING, call_c(words[EXIT_CALL], (words[HANDLE],))):
            return False
        words[IS_STARTED] = 1
    time_s, ends = own.exchanges * own.interval_s, block + 8 * WANTS_TO_END
    arguments = words[HANDLE], time_s, own.interval_s, np.int64(1), spare, ends, spare, spare
    status = call_c(words[STEP_CALL], arguments)
    if words[WANTS_TO_END]:
        return _fail(block, ENDED, status)
    return _is_fine(block, IN_STEPPING, status) and _transfer(block, GETTERS, IN_GETTING)


@kernel
def _packet_start(own: FmuState, number: int) -> int:
    """Return where a packet's outputs lie, less the first output's row."""
    place = number % own.packets if own.packets > 1 else 0
    return own.first_pending + place * (own.end_output - own.first_output) - own.first_output


@kernel
def _collect(lane: FmuTables, own: FmuState, block: int) -> bool:
    start = _packet_start(own, int(own.exchanges))
    for row in range(own.first_output, own.end_output):
        wire = lane.fmu_outputs[row]
        value, at = wire.low, words_at(block)[VALUES] + wire.offset
        if wire.offset != NONE:
            value = wire.scale * (singles_at(at)[0] if wire.is_single else doubles_at(at)[0])
        if not wire.low <= value <= wire.high:
            return _fail(block, BAD_OUTPUT, row - own.first_output)
        lane.fmu_pending[start + row].value = value
    return True


@kernel
def _command(lane: FmuTables, own: FmuState, number: int) -> None:
    start = _packet_start(own, number)
    for row in range(own.first_output, own.end_output):
        wire = lane.fmu_outputs[row]
        if not real_at(lane, wire.cut_slot):
            put_real_at(lane, wire.slot, lane.fmu_pending[start + row].value)


@kernel
def _newest_arrived(lane: FmuTables, own: FmuState) -> int:
    """Return the newest packet that arrives now, or NONE, and note when the next one may."""
    newest, key = NONE, int(own.key)
    for number in range(int(own.oldest), int(own.exchanges)):
        sent = np.ceil(number * own.interval - ON_STEP)
        if own.period > 0:
            sent = np.ceil(sent / own.period - ON_STEP) * own.period
        earliest = sent + own.delay - ON_STEP
        if earliest > lane.step:
            own.due = min(own.due, np.ceil(earliest))
            break
        arrival = earliest + own.jitter * uniform(key, 2 * number + 1)
        if uniform(key, 2 * number) < own.loss:
            own.oldest += 1.0 if number == own.oldest else 0.0
        elif arrival <= lane.step:
            newest, own.oldest = number, number + 1.0  # those that it overtakes are dropped
        else:
            own.due = min(own.due, np.ceil(arrival))
    return newest


@rare_kernel
def _attend(lane: FmuTables, own: FmuState, tape: Tape, w: int) -> None:
    block, before = int(own.block), own.exchanges
    while own.exchanges * own.interval - ON_STEP <= lane.step:
        is_sound = not words_at(block)[FAULT] and _hand_over(lane, own, tape, w, block)
        if not (is_sound and _step(own, block) and _collect(lane, own, block)):
            lane.is_alarmed = 1.0
            return
        own.exchanges += 1.0
    own.due = np.ceil(own.exchanges * own.interval - ON_STEP)
    newest = int(own.exchanges) - 1 if own.exchanges > before else NONE
    if own.packets > 1:
        newest = _newest_arrived(lane, own)
    if newest != NONE:
        _command(lane, own, newest)


@kernel
def exchange(lane: FmuTables, tape: Tape, w: int) -> None:
    for own in lane.fmus:
        if own.block > 0:  # a model that is only being set up has no instances
            if own.due <= lane.step:
                _attend(lane, own, tape, w)
            lane.due = min(lane.due, own.due)
