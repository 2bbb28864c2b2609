"""What happens on the links in mid-run: commands in transit, and a stealthy attacker's moves."""

import math
from typing import Any, NamedTuple

import numpy as np

from .core.arrays import Array
from .core.signals import COLUMNS, ON_STEP, TRUTH
from .effects import set_point_fields
from .estimation.stealth import Stealth
from .scenario.distributions import KEY_BITS, stream_key
from .scenario.schema import Scenario
from .setup.rig import CompiledModel
from .simulation.binding import ScenarioInstance

_STATE = slice(COLUMNS["v_v"], COLUMNS["q_var"] + 1)
_STALE_PU = 0.003  # of full scale: how far the plant may move before a forgery is worked out anew


class Command(NamedTuple):
    """Set-points on their way to one inverter or DC device."""

    number: int
    owner: str
    changes: dict[str, float]


def arrival_step(
    rig: CompiledModel, draw: ScenarioInstance, command: Command, step: int
) -> int | None:
    """Return when a command sent at `step` arrives, or None if it is lost."""
    if (link := draw.scenario.commands) is None:
        return step
    lost, late = (
        stream_key(draw.seed, f"command/{command.number}/{x}") / 2**KEY_BITS for x in "ab"
    )
    sent_s = step * rig.step_s
    if link.rate_hz:
        sent_s = math.ceil(sent_s * link.rate_hz - ON_STEP) / link.rate_hz
    arrival_s = sent_s + link.delay_s + late * link.jitter_s
    return None if lost < link.loss_pu else rig.step_at(arrival_s)


def deliver(
    rig: CompiledModel, lane: int, draw: ScenarioInstance, command: Command, newest: dict[Any, int]
) -> None:
    """Apply a command, unless its link is cut or a newer one has overtaken it."""
    table, row, fields = set_point_fields(rig, draw, command.owner, command.changes)
    if table == "inverters" and rig.memory.get(lane, table, row, "is_cut"):
        return
    for name, value in fields.items():
        if newest.get((command.owner, name), -1) < command.number:
            newest[command.owner, name] = command.number
            rig.memory.put(lane, table, row, **{name: value})


class Forgery(NamedTuple):
    """A stealthy attack at full strength, worked out for one state of the plant.

    Any share of it is stealthy too, since currents are linear in voltages.
    """

    honest: Array  # the state's v_v, p_w and q_var, over (sensor, channel)
    gain: Array  # by sensor, what is added to voltage and current, over the voltage
    admittance: Array

    def fits(self, honest: Array, full_scale: Array) -> bool:
        return bool((np.abs(honest - self.honest) < _STALE_PU * full_scale[:, _STATE]).all())


def honest_state(rig: CompiledModel, lane: int) -> Array:
    return rig.cycles(lane, TRUTH)[:, _STATE]


def work_out(stealth: Stealth, scenario: Scenario, honest: Array) -> Forgery:
    def place(signal: str) -> tuple[int, int]:
        row, column = scenario.signal_position(signal)
        return row, column - _STATE.start

    model, added, angles = stealth.estimator.model, np.zeros_like(honest), np.zeros(len(honest))
    changes, (angle, _) = stealth.changes(
        np.array([honest[place(x)] for x in stealth.estimator.signals])
    )
    for signal, change in changes.items():
        added[place(signal)] = change
    angles[model.sensors] = angle[model.sensor_nodes] * [k in stealth.held for k in model.sensors]
    (v, p, q), (dv, dp, dq) = honest.T, added.T
    v = np.where(v > 1, v, np.inf)  # a dead sensor has nothing to forge from
    turn = (1 + dv / v) * np.exp(1j * angles)
    admittance = (np.conj((p + dp + 1j * (q + dq)) / turn) - (p - 1j * q)) / v / v
    return Forgery(honest, turn - 1, admittance)


def forge(rig: CompiledModel, lane: int, acting: list[tuple[Forgery, float]]) -> None:
    """Put these forgeries, at these strengths, on the sensors' links."""
    gain = sum(forgery.gain * strength for forgery, strength in acting)
    admittance = sum(forgery.admittance * strength for forgery, strength in acting)
    is_forged = (gain != 0) | (admittance != 0)
    rig.memory.put(
        lane,
        "sensors",
        slice(None),
        is_forged=is_forged,
        forged_gain=gain,
        forged_admittance=admittance,
    )
