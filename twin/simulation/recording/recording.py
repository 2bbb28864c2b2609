"""What a run leaves behind: each sensor's received and true signals."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ...components.base.actions import Attack, Event
from ...components.scenario import Scenario
from ...components.sensor.settings import phases_of, spots_of
from ...core.arrays import Array
from ...core.errors import InputError, ScenarioError
from ...core.signals import COLUMNS, ON_STEP, RECEIVED, TRUTH
from ...estimation.operator import Alarm, Operator
from ...estimation.phasors import is_phasor
from ...estimation.stealth import StealthAims
from ...estimation.topology import topology_at
from ...io.readings.meter import WaveformMeter, averaging
from ...io.readings.names import PHASES, reading_of
from ...io.record import TRUTH_PREFIX
from ...network.network import Network
from ...network.patterns import nominal_phasors
from ...solver.cycles import cycle_rows
from ..binding import ScenarioInstance
from .writers import table_writer

if TYPE_CHECKING:
    import pandas as pd

Signal = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Recording:
    """Signals are named `sensor.channel`, and are as received unless `truth=True` is given."""

    name: str
    seed: int
    start_s: float  # zero, unless this is a later part of a long run
    duration_s: float  # when it ends
    scenario: Scenario = field(repr=False)  # as drawn for this seed
    network: Network = field(repr=False)
    events: tuple[Event, ...] = field(repr=False)  # scheduled and applied
    attacks: tuple[Attack, ...] = field(repr=False)
    notes: tuple[str, ...] = field(repr=False)  # what was assumed about the network
    samples: list[Signal] = field(repr=False)
    first_samples: list[int] = field(repr=False)
    full_scale: Signal = field(repr=False)  # over (sensor, column)
    instance: ScenarioInstance | None = field(default=None, repr=False)  # if it is run again

    @property
    def sensors(self) -> list[str]:
        """The sensors' names."""
        return [sensor.name for sensor in self.scenario.sensors]

    @property
    def signals(self) -> list[str]:
        """The name of each channel of each sensor."""
        return [
            f"{s.name}.{channel}"
            for s in self.scenario.sensors
            for channel in self.scenario.channels_of(s)
        ]

    def times(self, sensor: str) -> Signal:
        """Return the times of a sensor's samples; a signal's name will do."""
        row = self.scenario.sensor_row(sensor.partition(".")[0])
        return (
            self.first_samples[row] + np.arange(self.samples[row].shape[1])
        ) / self.scenario.rate_of(self.scenario.sensors[row])

    def read(self, signal: str, truth: bool = False) -> Signal:
        """Return a signal as a read-only array, or a reading such as `pcc.va_rms_v`."""
        if reading_of(signal):
            self.scenario.check_signal(signal)
            sensor, _, name = signal.partition(".")
            return self.meter(sensor, truth).read(name)
        row, column = self.scenario.signal_position(signal)
        return self.samples[row][TRUTH if truth else RECEIVED, :, column]

    def meter(self, sensor: str, truth: bool = False) -> WaveformMeter:
        """Return a sensor's RMS values, phasors and harmonics, corrected for its filter."""
        if (sensor, truth) not in self._meters:
            scenario, f_hz = self.scenario, self.network.f_hz
            spec = scenario.sensors[row := scenario.sensor_row(sensor)]
            if scenario.is_inside(spec):
                raise InputError(f"sensor {sensor} measures no three-phase waveforms")
            names = [x for x in (*PHASES["v"], *PHASES["i"]) if x in scenario.channels_of(spec)]
            if truth and np.array_equal(*self.samples[row][..., : COLUMNS["v_v"]]):
                return self.meter(sensor)
            window_s = 2 * scenario.sampling_of(spec, f_hz).wave_delay_s
            self._meters[sensor, truth] = WaveformMeter(
                f"sensor {sensor}",
                {name: self.read(f"{sensor}.{name}", truth) for name in names},
                scenario.rate_of(spec),
                f_hz,
                averaging(window_s, f_hz, scenario.solver_step_s if window_s else 0.0),
                {name[0]: self.full_scale_of(f"{sensor}.{name}") for name in names},
                self.first_samples[row],
                patterns=self._patterns[row] if self.network.is_per_phase else None,
            )
        return self._meters[sensor, truth]

    @cached_property
    def _patterns(self) -> list[dict[str, Array]]:
        scenario, network = self.scenario, self.network
        return [
            {
                "v": nominal_phasors(network, spot.bus),
                "i": nominal_phasors(network, spot.bus, phases_of(scenario, network, spot)),
            }
            for spot in spots_of(scenario, network)
        ]

    @cached_property
    def _meters(self) -> dict[tuple[str, bool], WaveformMeter]:
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_meters"}

    def following(self, earlier: "Recording", from_s: float) -> "Recording":
        """Return this part of a run, after the samples from `from_s` on of the part before it."""
        samples, firsts = [], []
        for row, sensor in enumerate(self.scenario.sensors):
            old, new = earlier.first_samples[row], self.first_samples[row]
            firsts.append(min(max(int(from_s * self.scenario.rate_of(sensor)), old), new))
            kept = earlier.samples[row][:, firsts[-1] - old : new - old]
            samples.append(np.concatenate([kept, self.samples[row]], axis=1))
        start_s = max(from_s, earlier.start_s)
        return replace(self, start_s=start_s, samples=samples, first_samples=firsts)

    def delay_of(self, signal: str) -> float:
        """Return the seconds by which its sensor's filter delays a signal, apart from any link."""
        row, _ = self.scenario.signal_position(signal)
        sampling = self.scenario.sampling_of(self.scenario.sensors[row], self.network.f_hz)
        return sampling.delay_s(signal.partition(".")[2])

    def full_scale_of(self, signal: str) -> float:
        """Return what 1 pu of noise or of an attack is on a signal, in its unit."""
        return float(self.full_scale[self.scenario.signal_position(signal)])

    def attacked_sensors(self) -> set[str]:
        """Return the sensors whose signals some attack changes."""
        return {name for attack in self.attacks for name in self.sensors_changed_by(attack)}

    def sensors_changed_by(self, attack: Attack) -> set[str]:
        """A stealthy attack may hold more sensors than it needs to change."""
        if not isinstance(attack, StealthAims):
            return set(filter(attack.touches, self.sensors))
        scenario = self.scenario
        operator = Operator(scenario, self.network, self.full_scale)
        topology = topology_at(self.network, self.events, attack.at_s + scenario.solver_step_s)
        try:
            stealth = operator.stealth(topology, attack, self.seed)
        except ScenarioError:  # it waits until a breaker makes it possible
            return set(filter(attack.touches, self.sensors))
        honest = {
            name: float(np.interp(attack.at_s, self.times(name), self.read(name, truth=True)))
            for name in operator.estimator(topology).signals
            if not is_phasor(name)
        }
        return stealth.changed_sensors(honest, self.full_scale)

    def stored_columns(self) -> dict[str, Signal]:
        """Return what a file holds: the received signals, then each as `truth.sensor.channel`."""
        truth = self.columns(truth=True)
        return self.columns() | {TRUTH_PREFIX + k: x for k, x in truth.items() if k != "t_s"}

    def alarms(self) -> list[Alarm]:
        """Return what the estimator and the plain checks raise on the received signals."""
        return list(self._alarms)

    @cached_property
    def _alarms(self) -> list[Alarm]:
        scenario, operator = self.scenario, Operator(self.scenario, self.network, self.full_scale)
        rate_hz, f_hz = operator.settings.rate_hz, self.network.f_hz
        first_look = operator.first_look(self.start_s)
        times = np.arange(first_look, self.duration_s * rate_hz + ON_STEP) / rate_hz
        looks = []
        for sensor, tape, first in zip(
            scenario.sensors, self.samples, self.first_samples, strict=True
        ):
            own_hz = scenario.rate_of(sensor)
            newest = ((times * own_hz + ON_STEP).astype(int) - first).clip(max=tape.shape[1] - 1)
            looks.append(cycle_rows(tape[RECEIVED], newest, np.full(len(times), own_hz / f_hz)))
        return operator.alarms(self.events, times, np.stack(looks, axis=1), self._windows)

    def _windows(self, rows: Array, numbers: Array) -> Array:
        tapes = ((self.samples[row][RECEIVED], numbers - self.first_samples[row]) for row in rows)
        return np.hstack([tape.take(at, axis=0, mode="clip") for tape, at in tapes])

    def columns(self, truth: bool = False, sensor: str | None = None) -> dict[str, Signal]:
        """Return `t_s` and every signal. Between its own samples, a sensor holds the last."""
        scenario = self.scenario
        rows = range(len(self.samples)) if sensor is None else [scenario.sensor_row(sensor)]
        rates = {row: scenario.rate_of(scenario.sensors[row]) for row in rows}
        axes = {rates[row]: self.times(scenario.sensors[row].name) for row in rows}
        t_s = _merged(axes)
        if self.start_s:  # a part begins with samples that the one before it holds
            t_s = t_s[t_s > self.start_s + ON_STEP * scenario.solver_step_s]
        columns = {"t_s": t_s}
        for row in rows:
            spec, table = scenario.sensors[row], self.samples[row][TRUTH if truth else RECEIVED]
            if self.start_s or len(table) != len(t_s):
                newest = (t_s * rates[row] + ON_STEP).astype(int) - self.first_samples[row]
                table = table[newest.clip(max=len(table) - 1)]
            columns |= {
                f"{spec.name}.{c}": table[:, COLUMNS[c]] for c in self.scenario.channels_of(spec)
            }
        return columns

    def to_pandas(self, truth: bool = False, sensor: str | None = None) -> "pd.DataFrame":
        """Return a table with `t_s` and a column for each signal, of all sensors or of one."""
        import pandas as pd

        return pd.DataFrame(self.columns(truth, sensor))

    def save(self, path: str | PathLike[str]) -> None:
        """Write `.csv`, `.parquet` or COMTRADE `.cfg`: the received signals, then the true ones."""
        with table_writer(path) as write:
            write(self)

    def metadata(self) -> dict[str, Any]:
        asked = [event for event in self.events if not getattr(event, "cause", None)]
        caused = [event for event in self.events if getattr(event, "cause", None)]
        actions: dict[str, Any] = {"events": asked, "attacks": self.attacks}
        scenario = self.scenario.model_copy(
            update={key: list(items) for key, items in actions.items()}
        )
        return {
            "name": self.name,
            "seed": self.seed,
            "scenario": scenario.model_dump(mode="json", exclude_unset=True),
            "trips": [event.model_dump(mode="json", exclude_unset=True) for event in caused],
            "notes": list(self.notes),
        }


def _merged(axes: dict[float, Signal]) -> Signal:
    """Return every time at which any sensor took a sample, so that none is lost."""
    if len(axes) == 1:
        return next(iter(axes.values()))
    times: Signal = np.sort(np.concatenate(list(axes.values())))
    return times.compress(np.append(True, np.diff(times) > ON_STEP / max(axes)))
