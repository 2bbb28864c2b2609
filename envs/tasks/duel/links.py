"""What every version of the duel shares: the links in play, and how they are forged."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from ....twin.attacks.base.sample import has_three_phases
from ....twin.components.sensor.settings import Sensor
from ....twin.core.arrays import Floats
from ....twin.core.errors import ScenarioError
from ....twin.simulation.vector_plant import Described
from ...core.signal_table import STEPS, SignalTable
from ...core.task import LEVELS, Entry, Task

CLOCK = Entry("clock", "clock:")  # the share of the scenario's duration that has passed
_MOVES = {"v_v": "v_gain_pu", "p_w": "p_pu", "q_var": "q_pu", "f_hz": "shift_hz"}
_LEAST_PU = 0.05  # of a voltage, below which no gain makes up an offset


class Forgers:
    """Turns offsets of some links' levels into the moves of their forgers, which change waves."""

    def __init__(self, table: SignalTable, signals: Sequence[str]) -> None:
        self._table, parts = table, [x.split(".") for x in signals]
        self._scales = table.columns(f"full_scale:{x}" for x in signals)
        self._moves = table.columns(f"forge:{link}.{_MOVES[c]}" for link, c in parts)
        self._is_frequency = np.array([c == "f_hz" for _, c in parts])
        self._voltages = [k for k, (_, c) in enumerate(parts) if c == "v_v"]
        self._true = table.columns(f"truth_cycle:{signals[k]}" for k in self._voltages)
        self._currents = table.columns(f"forge:{parts[k][0]}.i_gain_pu" for k in self._voltages)

    def begin(self, row: Floats, full_scales: Floats) -> None:
        row[self._scales] = np.where(self._is_frequency, 1, full_scales)

    def steer(self, offsets: Floats) -> None:
        values, at = self._table.values, self._voltages
        moves = offsets / values[:, self._scales]
        true_pu = np.maximum(values[:, self._true] / values[:, self._scales[at]], _LEAST_PU)
        moves[:, at] = gains = np.maximum(moves[:, at] / true_pu, _LEAST_PU - 1)
        values[:, self._moves] = moves
        values[:, self._currents] = 1 / (1 + gains) - 1  # which leaves the powers as they were


class LinkGame(Task):
    """An attacker forges sensors' links, and a defender decides what the controller is given.

    The attacker's actions are named `LINK.MOVE`. The class attributes tell the search for the
    strongest attack how to play this version.
    """

    roles = ("attacker", "defender")
    sides: ClassVar[tuple[str, str]]  # the tasks in which the attacker and the defender learn
    harms: ClassVar[tuple[str, ...]]  # the defender's terms that make up the plant's error
    attack_scripts: ClassVar[tuple[str, ...]]
    # Fixed defences by their description: a script, and the environment's arguments for it.
    defences: ClassVar[Mapping[str, tuple[str, Mapping[str, Any]]]]
    cues: ClassVar[Mapping[str, float]]  # the observations that a program reacts to, with gains

    def lay_out_links(self, default: Sequence[Sensor]) -> None:
        """Set `links`, and `signals`, which are their levels."""
        scenario = self.scenario
        names = dict.fromkeys(self.settings.links or [x.name for x in default])
        self.links = links = [scenario.sensors[scenario.sensor_row(x, ("links",))] for x in names]
        if not links or any("v_v" not in scenario.channels_of(x) for x in links):
            raise ScenarioError(("links",), "should be one or more sensors on the AC side")
        self.signals = [
            f"{x.name}.{c}" for x in links for c in scenario.channels_of(x) if c in LEVELS
        ]
        self.places = tuple(np.transpose([scenario.signal_position(x) for x in self.signals]))
        self._clock = self.table.column(CLOCK.source)

    def is_three_phase(self, sensor: Sensor) -> bool:
        scenario, instance = self.scenario, self.instance
        row = scenario.sensor_row(sensor.name)
        return has_three_phases(scenario, instance.network, row, instance.spots)

    @property
    def owned(self) -> int:
        """The most links that the attacker can forge in an episode."""
        return len(self.links)

    def sizes(self, plant: Described) -> Floats:
        """Return the offset of each of `signals` that an action of 1 asks for."""
        return np.asarray(self.settings.size_pu * plant.full_scale[self.places])

    def keep_time(self) -> None:
        values = self.table.values
        values[:, self._clock] = values[:, STEPS] * self.interval_s / self.scenario.duration_s

    def droop_matrix(self, plant: Described) -> Floats:
        """Return the offsets of power with which false levels go on obeying inverters' droops.

        It is over (signal that lies, signal that follows), in units of `sizes`.
        """
        scenario, sizes = plant.instance.scenario, self.sizes(plant)
        matrix = np.zeros((len(sizes), len(sizes)))
        for link in (x for x in self.links if x.inverter):
            unit = scenario.inverters[scenario.inverter_row(str(link.inverter))]
            volts = plant.nominal_v[scenario.sensor_row(link.name)]
            spans = unit.droop_pu * plant.instance.network.f_hz, unit.q_droop_pu * volts
            for level, power, span in zip(("f_hz", "v_v"), ("p_w", "q_var"), spans, strict=True):
                j, k = (self.signals.index(f"{link.name}.{c}") for c in (level, power))
                matrix[j, k] = -unit.law.is_forming * unit.rating_va / span * sizes[j] / sizes[k]
        return matrix
