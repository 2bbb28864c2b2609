"""What happens on the links while a lane runs: commands in transit, and a stealthy attacker's moves."""

import cmath
import math
from typing import Any, NamedTuple

import numpy as np

from .cyber.sampling import CHANNEL_COUNT, ON_STEP
from .effects import set_point_fields
from .monitor.operator import Operator
from .monitor.stealth import Stealth
from .scenario.distributions import KEY_BITS, stream_key
from .scenario.fields import COLUMNS
from .setup.rig import Rig
from .study import Draw


class Command(NamedTuple):
    """Set-points on their way to one inverter or DC device."""

    number: int
    owner: str
    changes: dict[str, float]


def arrival_step(rig: Rig, draw: Draw, command: Command, step: int) -> int | None:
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
    return None if lost < link.loss_pu else math.ceil(arrival_s / rig.step_s - ON_STEP)


def deliver(rig: Rig, lane: int, draw: Draw, command: Command, newest: dict[Any, int]) -> None:
    """Apply a command, unless its link is cut or a newer one has overtaken it."""
    table, row, fields = set_point_fields(rig, draw, command.owner, command.changes)
    if table == "inverters" and rig.memory.get(lane, table, row, "is_cut"):
        return
    for name, value in fields.items():
        if newest.get((command.owner, name), -1) < command.number:
            newest[command.owner, name] = command.number
            rig.memory.put(lane, table, row, **{name: value})


def forge(rig: Rig, lane: int, operator: Operator, stealths: list[tuple[Stealth, float]]) -> None:
    """Set each sensor's forgery from the true state, for these attacks at these strengths."""
    scenario, memory = operator.scenario, rig.memory
    truth = memory.get(lane, "channels", slice(None), "truth").reshape(-1, CHANNEL_COUNT)
    added, angles = np.zeros_like(truth), np.zeros(len(truth))
    for stealth, strength in stealths:
        model = stealth.estimator.model
        values = np.array(
            [truth[scenario.signal_position(name)] for name in stealth.estimator.signals]
        )
        changes, (angle, _) = stealth.changes(values, strength)
        for name, change in changes.items():
            added[scenario.signal_position(name)] += change
        angles[model.sensors] += angle[model.sensor_nodes] * np.isin(
            model.sensors, list(stealth.held)
        )
    columns = [COLUMNS[name] for name in ("v_v", "p_w", "q_var")]
    for row, ((v, p, q), (dv, dp, dq)) in enumerate(
        zip(truth[:, columns], added[:, columns], strict=True)
    ):
        gain = admittance = 0j
        if is_forged := bool(v > 0 and (added[row].any() or angles[row])):
            gain = (1 + dv / v) * cmath.rect(1, angles[row]) - 1
            forged_i = (complex(p + dp, q + dq) / (v * (1 + gain))).conjugate()
            admittance = (forged_i - complex(p, -q) / v) / v
        memory.put(
            lane,
            "sensors",
            row,
            is_forged=is_forged,
            forged_gain=gain,
            forged_admittance=admittance,
        )
