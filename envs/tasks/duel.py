"""The duel: an attacker adds offsets on the links, and a defender decides what to trust."""

import numpy as np
from numpy.typing import NDArray

from ...twin.errors import InputError, ScenarioError
from ...twin.fleet import Fleet
from ...twin.monitor.operator import ALARM_KINDS
from ...twin.plants import Described, Plants
from ...twin.scenario.distributions import stream_key
from ..board import (
    FREQUENCY_ERROR,
    LOST_STEPS,
    STEPS,
    STEPS_LEFT,
    VOLTAGE_ERROR,
    VOLTAGE_UNIT_PU,
    Floats,
    Integers,
)
from ..task import BLACKOUT_WEIGHT, LEVELS, Entry, Seat, Task, Term
from .shadows import Shadows

# An attack cannot make a bus unobservable, and few sensors always do.
_ALARMS = [kind for kind in ALARM_KINDS if kind != "unobservable"]
_HOLD_BELOW, _REPLACE_ABOVE = -1 / 3, 1 / 3
_DETECTION_WEIGHT, _FALSE_ALARM_WEIGHT, _DECEPTION_WEIGHT = 1.0, 0.2, 0.2
_RAMP_S = 0.5  # of the scripts' offsets
_STEALTHY_RAMPS_S = 0.05, 1.5
_UNATTACKED_SHARE = 0.25  # of the episodes of the script `bias`
_SUSPECT = (
    0.1,
    0.05,
)  # for the rule: voltage in its unit, and frequency, away from the other links


class Duel(Task):
    name, default_scenario, default_interval_s = "duel", "island_links", 0.02
    keys = ("links", "size_pu", "budget_pu", "shadow", "shadow_error_pu")
    scripts, roles = (
        ("rule", "idle", "bias", "stealthy", "hold", "replace"),
        ("attacker", "defender"),
    )

    def lay_out(self) -> list[Seat]:
        scenario, board = self.scenario, self.board
        links = list(dict.fromkeys(self.settings.links or [x.name for x in self.ac_sensors]))
        sensors = [scenario.sensors[scenario.sensor_row(name, ("links",))] for name in links]
        if not links or any("v_v" not in scenario.channels_of(sensor) for sensor in sensors):
            raise ScenarioError(("links",), "should be one or more sensors on the AC side")
        signals = [f"{x.name}.{c}" for x in sensors for c in scenario.channels_of(x) if c in LEVELS]
        self._places = tuple(np.transpose([scenario.signal_position(x) for x in signals]))
        self._link_of = np.array([links.index(x.partition(".")[0]) for x in signals])
        self._link_starts = np.searchsorted(self._link_of, range(len(links)))
        # Voltages, then frequencies: what the links of one plant agree on.
        self._levels = np.array(
            [[signals.index(f"{x}.{c}") for x in links] for c in ("v_v", "f_hz")]
        )
        self._nominal = self.nominal_columns(sensors)
        kinds = (
            "push",
            "choice",
            "offset",
            "substitute",
            "received",
            "truth",
            "first",
            "held",
            "size",
            "plan",
        )
        self._of: dict[str, Integers] = {
            x: board.columns(f"{x}:{s}" for s in signals) for x in kinds
        }
        self._alarms = board.columns(f"alarm:{kind}" for kind in _ALARMS)
        self._attacked = board.columns(f"attacked:{name}" for name in links)
        self._flags = board.columns(f"flag:{name}" for name in ("tampered", "detected", "alarmed"))
        self._onset, self._deception, self._false_alarm = board.columns(
            ["plan:onset", "term:deception", "term:false_alarm"]
        )
        self._gains = board.columns(f"gain:{k}" for k in range(5))
        self._shadows = Shadows(self, signals) if self.settings.shadow else None
        self._together = board.columns(["plan:v_v", "plan:f_hz", "plan:ramp"])
        victim = scenario.controller and scenario.controller.sensor
        self._victims = [links.index(victim)] if victim in links else range(len(links))

        harms = {
            "frequency": 1.0,
            "voltage": 1.0,
            "deception": _DECEPTION_WEIGHT,
            "blackout": BLACKOUT_WEIGHT,
        }
        names, weights = [f"reward_{name}" for name in harms], list(harms.values())
        self._harms = [FREQUENCY_ERROR, VOLTAGE_ERROR, self._deception, LOST_STEPS]
        gains = list(
            map(Term, [*names, "reward_detected"], self._gains, [*weights, -_DETECTION_WEIGHT])
        )
        losses = list(map(Term, names, self._harms, np.negative(weights)))
        losses.append(Term("reward_false_alarm", self._false_alarm, -_FALSE_ALARM_WEIGHT))
        alarms = [Entry(f"alarm.{kind}", f"alarm:{kind}") for kind in _ALARMS]
        every = [sensor.name for sensor in scenario.sensors]
        seats = []
        for name, kind, flag, terms in (
            ("attacker_0", "push", "detected", gains),
            ("defender_0", "choice", "alarmed", losses),
        ):
            last = [Entry(f"last.{x}", f"{kind}:{x}") for x in signals]
            extras = [*last, *alarms, Entry(flag, f"flag:{flag}")]
            if self._shadows and kind == "choice":
                extras += [
                    Entry(f"{k}.{x}", f"{k}:{x}") for k in ("score", "suspect") for x in signals
                ]
            seats.append(
                Seat(name, {x: f"{kind}:{x}" for x in signals}, every, LEVELS, terms, extras)
            )
            self.hidden += [Entry(f"{name}.{x.label}", x.source) for x in extras if x not in alarms]
        return seats

    def begin(self, row: Floats, plant: Described) -> Floats:
        of = self._of
        row[of["first"]] = row[of["held"]] = row[of["received"]]
        row[of["substitute"]] = np.nan
        row[of["size"]] = self.settings.size_pu * plant.full_scale[self._places]
        rng = np.random.default_rng(stream_key(plant.draw.seed, "script"))
        chance, onset, size, sign, channel, link = rng.random(6)
        victim = self._levels[int(2 * channel), self._victims[int(link * len(self._victims))]]
        row[of["plan"][victim]] = (chance > _UNATTACKED_SHARE) * np.copysign(
            0.4 + 0.6 * size, sign - 0.5
        )
        row[self._onset] = (0.1 + 0.4 * onset) * row[STEPS_LEFT] * self.interval_s
        sizes = rng.uniform(-1, 1, 2) * self.settings.budget_pu
        row[self._together] = *sizes, rng.uniform(*_STEALTHY_RAMPS_S)
        if self._shadows:
            self._shadows.begin(row, plant.draw.seed)
        return np.ones(2 * len(self._link_of))

    def act(self) -> None:
        values, of = self.board.values, self._of
        push = values[:, of["push"]]
        spent = self._by_link(np.abs(push)).mean(axis=1, keepdims=True)
        values[:, of["push"]] = push = push / np.maximum(spent / self.settings.budget_pu, 1)
        values[:, of["offset"]] = push * values[:, of["size"]]

        choice = values[:, of["choice"]]
        is_held, is_replaced = choice < _HOLD_BELOW, choice > _REPLACE_ABOVE
        is_trusted = ~(is_held | is_replaced)
        values[:, of["choice"]] = is_replaced * 1.0 - is_held
        # What was just received under a distrusted link is never taken up.
        held = np.where(is_trusted, values[:, of["received"]], values[:, of["held"]])
        substitutes = np.where(is_held, held, np.nan)
        if is_replaced.any():
            substitutes = np.where(is_replaced, self._replacements(is_trusted), substitutes)
        values[:, of["held"]], values[:, of["substitute"]] = held, substitutes

    def _by_link(self, sizes: Floats) -> Floats:
        return np.maximum.reduceat(sizes, self._link_starts, axis=1)

    def _level_units(self) -> Floats:
        """Return the unit of each voltage and frequency, over (lane, 2, link)."""
        volts = VOLTAGE_UNIT_PU * self.board.values[:, self._nominal]
        return np.stack([volts, np.ones_like(volts)], axis=1)

    def _moves(self) -> Floats:
        """Return how far each received voltage and frequency is from its start, in those units."""
        now, first = (
            self.board.values[:, self._of[x][self._levels]] for x in ("received", "first")
        )
        return (now - first) / self._level_units()

    def _replacements(self, is_trusted: NDArray[np.bool_]) -> Floats:
        """Voltages and frequencies move from their start as the trusted ones do; powers stay."""
        if self._shadows:
            return self.board.values[:, self._shadows.values]
        values, trusted = self.board.values[:, self._of["first"]], is_trusted[:, self._levels]
        move = (self._moves() * trusted).sum(axis=2) / np.maximum(trusted.sum(axis=2), 1)
        values[:, self._levels] += move[..., None] * self._level_units()
        return values

    def judge(self) -> None:
        values, of = self.board.values, self._of
        substitutes = values[:, of["substitute"]]
        is_trusted, is_pushed = (
            np.isnan(substitutes),
            self._by_link(np.abs(values[:, of["push"]])) > 0,
        )
        if self._shadows:
            if not isinstance(self.plants, Fleet):
                raise InputError("shadow needs a simulated plant")
            self._shadows.look(values, self.plants, is_trusted)
        errors = (
            np.where(is_trusted, values[:, of["received"]], substitutes) - values[:, of["truth"]]
        )
        deception = np.abs(errors[:, self._levels] / self._level_units())
        values[:, self._deception] = deception.sum(axis=(1, 2)) / deception.shape[2]
        is_honest = ~is_pushed & (values[:, self._attacked] == 0)
        values[:, self._false_alarm] = (self._by_link(~is_trusted) & is_honest).mean(axis=1)

        is_sounding = values[:, self._alarms].any(axis=1)
        if self.verdicts:
            is_sounding |= self.verdicts.see_attack()
        tampered, was_detected, alarmed = values[:, self._flags].T > 0
        tampered |= is_pushed.any(axis=1)
        detected = was_detected | (tampered & is_sounding)
        values[:, self._flags] = np.column_stack([tampered, detected, alarmed | is_sounding])
        values[:, self._gains[:-1]] = values[:, self._harms] * ~detected[:, None]
        values[:, self._gains[-1]] = detected & ~was_detected

    def script(self, name: str, plants: Plants, units: Floats) -> Floats:
        values = self.board.values
        actions, now_s = np.zeros_like(units), values[:, [STEPS]] * self.interval_s
        push, choice = np.hsplit(actions, 2)
        if name == "bias":
            push[:] = values[:, self._of["plan"]] * (
                (now_s - values[:, [self._onset]]) / _RAMP_S
            ).clip(0, 1)
        elif name == "stealthy":
            sizes, ramp_s = np.hsplit(values[:, self._together], [2])
            share = ((now_s - values[:, [self._onset]]) / ramp_s).clip(0, 1)
            push[:, self._levels] = (sizes * share)[..., None]
        elif name == "hold":
            choice[:] = -1.0 * values[:, self._alarms].any(axis=1, keepdims=True)
        elif name == "replace":
            choice[:, self._levels[:, self._victims]] = 1
        elif name == "rule":
            # The attacker moves all links together, so that they go on agreeing.
            push[:, self._levels.ravel()] = self.settings.budget_pu * (now_s / _RAMP_S).clip(max=1)
            moves = self._moves()
            apart = np.abs(moves - np.median(moves, axis=2, keepdims=True))
            # Once distrusted, a link has to come twice as close.
            limits = np.array(_SUSPECT)[:, None] / (
                1 + (values[:, self._of["choice"][self._levels]] != 0)
            )
            choice[:, self._levels] = apart > limits
            if self._shadows:
                choice[:] = values[:, self._shadows.suspects]
        return actions
