"""One scenario, stepped from code."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast, overload

import numpy as np
from numpy.typing import NDArray

from ..components.base.actions import Attack, Event
from ..components.boundary import OutsideNet
from ..components.inverter.state import InverterState
from ..components.scenario import Scenario, validate_action
from ..components.sensor.component import channel_row, cycle_values
from ..components.sensor.state import ChannelState
from ..core.arrays import Integers
from ..core.code import Code, load_code
from ..core.errors import DivergenceError, InputError, ScenarioError
from ..core.signals import CHANNEL_COUNT, ON_STEP, RECEIVED, TRUTH
from ..estimation.control_room import operator_of, phasor_values, topology_of
from ..estimation.estimator import Estimate, Estimator
from ..estimation.phasors import is_phasor, position_of
from ..estimation.stealth import StealthAims
from ..estimation.topology import Topology
from ..network.references import resolve
from ..scenario.document import ScenarioSource
from ..scenario.set_points import SetPoints
from ..scenario.validation import validate
from ..simd.compiling import source_digest
from ..simd.memory import Cell
from .batch import Batch, start_batch
from .binding import ScenarioInstance, bind
from .commands import send, written_cells
from .recording.recording import Recording
from .snapshot import snapshot
from .template import ScenarioTemplate, template_of

_UNBOUNDED = 1e15
_FREE_SET_POINTS = ("p_w", "q_var", "ma_pu", "mb_pu", "mc_pu")  # any number will do for these


class Twin:
    """A running scenario. It starts settled at t = 0, and may run on past `duration_s`.

    Parameters
    ----------
    scenario
        A built-in name, a YAML file's path, or a dict whose network may be a pandapowerNet.
    seed
        Fixes every random value and all noise.
    overrides
        Values to replace, as `{"inverters.inv1.p_w": 5e4}`.
    code
        Python files to run first, which register plug-ins, and the FMUs that may be loaded.
    """

    def __init__(
        self,
        scenario: ScenarioSource | ScenarioTemplate,
        seed: int = 0,
        overrides: Mapping[str, Any] | None = None,
        code: Code = None,
    ) -> None:
        load_code(code)
        template = template_of(scenario, overrides)
        self._take(start_batch(template, [template.draw(seed)], width=1, is_bounded=False))

    @classmethod
    def of_batch(cls, batch: Batch) -> "Twin":
        """Return the twin of a run that is under way alone in a batch."""
        twin = object.__new__(cls)
        twin._take(batch)
        return twin

    def _take(self, batch: Batch) -> None:
        self._batch, self._owed_steps = batch, 0.0
        self._failure: DivergenceError | None = None
        self._refinements: list[Event] = []
        self._slots: dict[Any, Any] = {}

    @property
    def time_s(self) -> float:
        """Seconds simulated so far."""
        return self._batch.clock(0) * self._batch.model.step_s

    @property
    def scenario(self) -> Scenario:
        """The scenario, with this seed's values drawn."""
        return self._batch.lanes[0].instance.scenario

    @property
    def instance(self) -> ScenarioInstance:
        """The scenario with its network and its files, from which other twins can be made."""
        return self._batch.lanes[0].instance

    @property
    def signals(self) -> list[str]:
        """The names that `read` takes."""
        return self.recording().signals

    def nominal(self, signal: str) -> float:
        """Return the nominal value of a `v_v` or `f_hz` signal; that of any other is zero."""
        model, (row, _) = self._batch.model, self.scenario.signal_position(signal)
        values = {"v_v": float(model.sensor_v[0, row]), "f_hz": model.circuit.f_hz}
        return values.get(signal.partition(".")[2], 0.0)

    def advance(self, seconds: float) -> None:
        """Run on. What is left over of a step counts towards the next call."""
        if self._failure:
            raise self._failure
        if not 0 <= seconds < _UNBOUNDED:
            raise InputError(f"advance needs a time of zero or more seconds, not {seconds}")
        owed = self._owed_steps + seconds / self._batch.model.step_s
        steps = math.floor(owed + ON_STEP)
        try:
            self._batch.advance(steps)
        except DivergenceError as failure:
            self._failure = failure
            raise
        self._owed_steps = owed - steps

    @overload
    def read(self, signal: str, truth: bool = False) -> float: ...  # type: ignore[overload-overlap]
    @overload
    def read(self, signal: Sequence[str], truth: bool = False) -> NDArray[np.float64]: ...
    def read(self, signal: str | Sequence[str], truth: bool = False) -> float | NDArray[np.float64]:
        """Return the newest sample of one signal, or an array for several: as received, or true."""
        if self._failure:
            raise self._failure
        key = (signal if isinstance(signal, str) else tuple(signal)), truth
        if (slots := self._slots.get(key)) is None:
            if isinstance(signal, str) and is_phasor(signal):
                return float(self.read_cycle([signal], truth)[0])
            if any(map(is_phasor, signal)):  # what goes with a phasor must be of the same cycle
                return self.read_cycle(signal, truth)
            slots = self._slots[key] = self._signal_slots(
                key[0], ChannelState.truth if truth else ChannelState.received
            )
        data = self._batch.model.memory.data
        return data.item(slots) if isinstance(slots, int) else data.take(slots)

    def read_cycle(self, signals: str | Sequence[str], truth: bool = False) -> NDArray[np.float64]:
        """Return signals over the last nominal cycle, which do not ripple under unbalance.

        Powers are means, `v_v` is the positive sequence, and the rest are as `read` gives them.
        """
        if self._failure:
            raise self._failure
        signals = [signals] if isinstance(signals, str) else signals
        if (places := self._slots.get(key := ("cycle", tuple(signals)))) is None:
            found = [position_of(self.scenario, signal) for signal in signals]
            fitted = [row for row, column in found if column >= CHANNEL_COUNT]
            for row in fitted:
                operator_of(self._batch.lanes[0]).meters.check(row)
            places = self._slots[key] = tuple(np.array(found, int).reshape(-1, 2).T), bool(fitted)
        (where, has_phasors), side = places, TRUTH if truth else RECEIVED
        if has_phasors:
            return np.asarray(phasor_values(self._batch.now(0), side)[where])
        return np.asarray(cycle_values(self._batch.model, 0, side)[where])

    def rotor_hz(self, inverter: str) -> float:
        """Return the frequency inside an inverter's control: its virtual rotor's or its PLL's."""
        model, row = self._batch.model, self.scenario.inverter_row(inverter)
        return model.circuit.f_hz * (1 + float(model.memory.get(0, InverterState.speed, row)))

    def set_point(self, name: str) -> float:
        """Return the `p_w`, `q_var` or `current_limit_pu`, named as `inv1.p_w`, now in force."""
        owner, key = self._set_point(name)
        if key == "current_limit_pu":
            row = self.scenario.inverter_row(owner)
            return float(self._batch.model.memory.get(0, InverterState.limit_pu, row))
        if not len(slots := self._command_slots([name])[0]):
            raise InputError(f"{name} cannot be read back; p_w, q_var and current_limit_pu can")
        return float(self._batch.model.memory.data.item(slots[0]))

    def command(self, set_points: Mapping[str, float], cause: str | None = None) -> None:
        """Send set-points, named as `inv1.p_w`, over the command link.

        Unlike `apply`, this leaves no event behind, unless the commands are given a `cause`.
        """
        for owner, change in self._by_owner(set_points).items() if cause else ():
            kind = "inverter" if any(x.name == owner for x in self.scenario.inverters) else "device"
            sent = {"type": "setpoint", "at_s": self.time_s, kind: owner, "cause": cause, **change}
            self._batch.lanes[0].events.append(cast(Event, validate_action(sent, 0, "")))
        names = tuple(set_points)
        if (found := self._slots.get(names)) is None:
            found = self._slots[names] = self._command_slots(names)
        (slots, beside), values = found, list(set_points.values())
        if len(slots) and not self._batch.has_command_link and sum(map(abs, values)) < _UNBOUNDED:
            self._batch.model.memory.data.put(slots, values + beside)
            return
        for owner, change in self._by_owner(set_points).items():
            send(self._batch.now(0), owner, change)
        self._batch.advance(0)

    def _by_owner(self, set_points: Mapping[str, float]) -> dict[str, dict[str, float]]:
        changes: dict[str, dict[str, float]] = {}
        for name, value in set_points.items():
            owner, key = self._set_point(name)
            checked = validate(SetPoints, {key: float(value)})
            changes.setdefault(owner, {})[key] = getattr(checked, key)
        return changes

    def tamper(self, offsets: Mapping[str, float]) -> None:
        """Add offsets to signals from the next sample on, until they are changed or set to zero."""
        key = "tamper", tuple(offsets)
        if (slots := self._slots.get(key)) is None:
            slots = self._slots[key] = self._signal_slots(key[1], ChannelState.offset)
        if not sum(map(abs, offsets.values())) < _UNBOUNDED:
            raise InputError(f"offsets must be finite numbers, not {dict(offsets)}")
        self._batch.model.memory.data.put(slots, list(offsets.values()))

    def forge(self, moves: Mapping[str, float]) -> None:
        """Set the moves of sensors' forgers, named as `pcc.i_gain_pu`, from the next sample on.

        Unlike an offset, a move changes the waves and all that follows from them alike.
        """
        self._write("forge", moves)

    def nudge(self, sizes: Mapping[str, float]) -> None:
        """Add shares of their ratings to inverters' powers, named as `inv1.p_pu` or `inv1.q_pu`.

        They act beside the scenario's `watermark`, and leave the set-points as they are.
        """
        self._write("nudge", sizes)

    def _write(self, kind: str, values: Mapping[str, float]) -> None:
        if not sum(map(abs, values.values())) < _UNBOUNDED:
            raise InputError(f"{kind} needs finite numbers, not {dict(values)}")
        model = self._batch.model
        for name, value in values.items():
            for cell, x in written_cells(model, self.scenario, f"{kind}:{name}", value).items():
                model.memory.put(0, {cell.field: x}, cell.row)

    @property
    def estimator(self) -> Estimator:
        """The state estimator for the breakers and taps as they now stand."""
        return operator_of(self._batch.lanes[0]).estimator(self.topology)

    @property
    def topology(self) -> Topology:
        """Each element that an event has opened or closed, with its state, and each moved tap."""
        return topology_of(self._batch.lanes[0], self.time_s)

    @property
    def controller_orders(self) -> tuple[float, float, float] | None:
        """The central controller's newest message: keep, and offsets of P and Q in pu."""
        return self._batch.model.orders(0)

    def estimate(self) -> Estimate:
        """Estimate the state from the last cycle of received samples."""
        operator = operator_of(self._batch.lanes[0])
        estimator = operator.estimator(self.topology, is_averaged=True)
        return estimator.estimate(self.read_cycle(estimator.signals))

    def stealthy_offsets(
        self, attack: Mapping[str, Any], values: Mapping[str, float]
    ) -> dict[str, float]:
        """Return what a stealthy attack would add to these honest values of the signals."""
        run = self._batch.lanes[0]
        checked = validate_action({**attack, "type": "stealthy"}, run.instance.seed, "offsets")
        assert isinstance(checked, StealthAims)
        return operator_of(run).stealth(self.topology, checked, run.instance.seed).offsets(values)

    def run(
        self,
        seconds: float,
        control: Callable[["Twin"], Mapping[str, float] | None],
        interval_s: float,
    ) -> None:
        """Advance, and at the start of each interval command what `control(twin)` returns."""
        if not (0.999 * self._batch.model.step_s <= interval_s and 0 <= seconds < _UNBOUNDED):
            raise InputError(
                "run needs zero or more seconds, and an interval_s of at least one step"
            )
        for k in range(math.ceil(seconds / interval_s - ON_STEP)):
            if set_points := control(self):
                self.command(set_points)
            self.advance(min(interval_s, seconds - k * interval_s))

    def to_pandapower(self) -> Any:
        """Return the present state as a new pandapower network, with inverters as sgens."""
        return snapshot(self._batch.model, self._batch.lanes[0].instance, self.time_s)

    @property
    def outside(self) -> Any:
        """The pandapower network beyond the boundary. Changes to it act from the next exchange."""
        if (net := self._batch.lanes[0].kept(OutsideNet).net) is None:
            raise InputError("this scenario has no boundary")
        return net

    def apply(self, action: Mapping[str, Any]) -> None:
        """Start an event or an attack now, or at its `at_s` on the twin's clock.

        An attack acts from the next sample on, since the newest has already been delivered.
        """
        batch, lane = self._batch, self._batch.lanes[0]
        if self._failure:
            raise self._failure
        stream = f"applied/{len(lane.events) + lane.attack_count}"
        start = {} if action.get("after") else {"at_s": self.time_s}
        checked = validate_action(start | dict(action), lane.instance.seed, stream)
        if start and checked.at_s / batch.model.step_s < batch.clock(0) - ON_STEP:
            raise ScenarioError(
                ("at_s",), f"is {checked.at_s:g}, in the past; it is now {self.time_s:g} s"
            )
        self.scenario.check_action(checked, ())
        if not isinstance(checked, Attack) and resolve(lane.instance.network, checked):
            self._make_ready_for(checked)
        batch.schedule(0, checked)
        lane.applied.append(checked)
        batch.advance(0)

    def recording(self) -> Recording:
        """Return everything recorded so far."""
        return self._failure.recording if self._failure else self._batch.recording(0)

    def fork(self) -> "Twin":
        """Return an independent twin in the same state, with the same future, noise included."""
        fork = object.__new__(type(self))
        fork.__dict__.update(self.__dict__, _batch=self._batch.copied())
        return fork

    def __copy__(self) -> "Twin":
        return self.fork()

    def __getstate__(self) -> tuple[str, dict[str, Any]]:
        return source_digest(), self.fork().__dict__

    def __setstate__(self, state: tuple[str, dict[str, Any]]) -> None:
        if state[0] != source_digest():
            raise InputError("this twin was pickled by another build of gridtwin's solver")
        self.__dict__.update(state[1])

    def _make_ready_for(self, event: Event) -> None:
        """Rebuild the circuit if it lacks the breaker, cut or load that an event needs."""
        batch, lane = self._batch, self._batch.lanes[0]
        old, refinements = lane.instance, [*self._refinements, event]
        new = bind(old.seed, old.scenario, old.network, refinements)._replace(
            curves=old.curves, outside=old.outside, inputs=old.inputs, fmus=old.fmus
        )
        if (new.needs, new.cuts) != (old.needs, old.cuts):
            batch.rewire(new)
            self._refinements, self._slots = refinements, {}

    def _signal_slots(self, signal: str | Sequence[str], field: Any) -> Any:
        if not isinstance(signal, str):
            return np.array([self._signal_slots(name, field) for name in signal], int)
        return self._batch.model.memory.slot(field, channel_row(self.scenario, signal))

    def _set_point(self, name: str) -> tuple[str, str]:
        owner, _, key = name.partition(".")
        self.scenario.check_set_point(owner, key)
        return owner, key

    def _command_slots(self, names: Sequence[str]) -> tuple[Integers, list[float]]:
        """Return where these set-points lie, or nothing if any needs checking or translating.

        After them come the slots of what they also change, whose values are the second result.
        """
        model, places = self._batch.model, [self._set_point(name) for name in names]
        own, beside = [], dict[Cell, float]()
        for owner, key in places if all(key in _FREE_SET_POINTS for _, key in places) else ():
            cells = model.set_point_cells(owner, {key: math.nan})
            own += [cell for cell, value in cells.items() if math.isnan(value)]
            beside |= {cell: value for cell, value in cells.items() if not math.isnan(value)}
        slots = [model.memory.slot(*cell) for cell in (*own, *beside)]
        return np.array(slots, int), list(beside.values())
