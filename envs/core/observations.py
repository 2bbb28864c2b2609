"""What an agent observes, and in which units."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

import numpy as np

from ...twin.components.scenario import Scenario
from ...twin.core.arrays import Floats
from ...twin.core.errors import ScenarioError, suggest
from ...twin.simulation.inputs import split_tap
from ...twin.simulation.vector_plant import Described
from .signal_table import VOLTAGE_UNIT_PU
from .task import AgentSpec, Entry, Task

MOST_ENTRIES = 100_000


def observed_by_agent(
    task: Task, shared: Sequence[Entry], wanted: Mapping[str, Sequence[str]]
) -> list[list[Entry]]:
    """Return each agent's entries. Only received signals and its own extras can be among them.

    `wanted` holds the entries that each player names, which it gets as well. The setting
    `observations` is for the learner's seat, and leaves the opponents' alone.
    """
    offers = [_offered(task, spec) for spec in task.specs]
    known = list(dict.fromkeys(label for offer in offers for label in offer))
    patterns, chosen = task.settings.observations, []
    for pattern in patterns or ():
        if not any(fnmatchcase(label, pattern) for label in known):
            raise ScenarioError(
                ("observations",), f"nothing is {pattern!r}{suggest(pattern, known)}"
            )
    for spec, offer in zip(task.specs, offers, strict=True):
        labels = [
            x for x in offer if offer[x] in spec.extras or x.partition(".")[2] in spec.channels
        ]
        name = spec.name.removesuffix("_0")
        if patterns and (name not in wanted or name == task.agent_name):
            labels = [x for pattern in patterns for x in offer if fnmatchcase(x, pattern)]
        labels += [x for x in wanted.get(name, ()) if x in offer]
        entries = [x for label in dict.fromkeys(labels) for x in _with_history(task, offer[label])]
        if not 0 < len(entries) <= MOST_ENTRIES:
            cause = f"{spec.name} would observe {len(entries):,} numbers, not 1 to {MOST_ENTRIES:,}"
            raise ScenarioError(("observations",), cause)
        chosen.append([*entries, *shared])
    return chosen


def _offered(task: Task, spec: AgentSpec) -> dict[str, Entry]:
    scenario = task.scenario
    sensors = [scenario.sensors[scenario.sensor_row(name)] for name in spec.sensors]
    signals = [f"{s.name}.{channel}" for s in sensors for channel in scenario.channels_of(s)]
    entries = [Entry(x, f"received:{x}") for x in signals if x not in task.withheld]
    return {entry.label: entry for entry in (*entries, *spec.extras, *spec.offered)}


def _with_history(task: Task, entry: Entry) -> list[Entry]:
    kind, sensor, _ = split_tap(entry.source)
    if kind != "received":
        return [entry]
    rate_hz = task.scenario.rate_of(task.scenario.sensors[task.scenario.sensor_row(sensor)])
    ages = range(min(round(task.history_s * rate_hz), MOST_ENTRIES + 1) - 1, 0, -1)
    return [*(Entry(f"{entry.label}[-{n}]", f"{entry.source}[-{n}]") for n in ages), entry]


class ObservationScaler:
    """Finds what reads as zero in each entry, and its gain, from ratings alone."""

    def __init__(self, entries: Sequence[Entry], scenario: Scenario) -> None:
        channels, places = [], []
        for entry in entries:
            kind, sensor, key = split_tap(entry.source)
            is_signal, channel = kind in ("received", "truth"), key.partition("[")[0]
            channels.append(channel if is_signal else "power" if entry.is_power else "plain")
            places.append(scenario.signal_position(f"{sensor}.{channel}") if is_signal else (0, 0))
        self._rows, self._columns = np.array(places, int).reshape(-1, 2).T
        self._is_voltage = np.isin(channels, ("v_v", "vdc_v"))
        self._is_frequency = np.isin(channels, "f_hz")
        self._is_power = np.isin(channels, ("p_w", "q_var", "power"))
        is_charge = np.isin(channels, "soc_pu")
        self._centres = 0.5 * is_charge
        self._units = self._centres + np.isin(channels, ("f_hz", "plain"))  # zero: by its rating

    def scales(self, plant: Described, total_va: float) -> Floats:
        volts = plant.nominal_v.take(self._rows) * self._is_voltage
        units = self._units + VOLTAGE_UNIT_PU * volts + total_va * self._is_power
        centres = self._centres + volts + plant.instance.network.f_hz * self._is_frequency
        units = np.where(units, units, plant.full_scale[self._rows, self._columns])
        return np.array([centres, 1 / units])
