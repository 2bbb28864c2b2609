"""Runs of a scenario with other values for its parameters, side by side in lanes."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.ndimage import map_coordinates

from ..twin.components.base.actions import Event
from ..twin.core.arrays import Array
from ..twin.core.errors import DivergenceError, InputError
from ..twin.network.network import Network
from ..twin.network.rows import Element
from ..twin.simulation.binding import ScenarioInstance, bind, structure
from ..twin.simulation.recording.recording import Recording
from ..twin.simulation.runs import run_alike
from ..twin.simulation.template import ScenarioTemplate
from ..twin.solver.compiled import BATCH_WIDTH
from .comparison import Trace
from .parameters import Parameter
from .records import plays_a_voltage

Run = dict[str, Array]  # each signal, reduced as its trace is
RunOrError = Run | InputError | DivergenceError

_PROBE_HZ = 4000.0
_PROBE = " (probe)"  # no user's name has brackets


class Candidates:
    """Simulates the scenario with trial values of the parameters, side by side."""

    def __init__(
        self,
        template: ScenarioTemplate,
        base: ScenarioInstance,
        parameters: list[Parameter],
        traces: list[Trace],
    ) -> None:
        self._template, self.base = template, base
        self.parameters, self.traces = parameters, traces
        self.is_in_phase = plays_a_voltage(base)
        end_s = max(trace.t_s[-1] for trace in traces) + 1 / base.network.f_hz
        self._end_s = base.scenario.duration_s if self.is_in_phase else end_s
        self.lead_s = 0.0  # the run's time at the record's start
        self.full_scale: dict[str, float] = {}
        self.count = 0

    def start_at_angle(self, angle: float) -> None:
        """Let the record begin where the run's waves have turned this far.

        Events move with it, so that each meets the point on the wave that it met in the plant.
        """
        step_s = self.base.scenario.solver_step_s
        self.lead_s = step_s * round(angle / (math.tau * self.base.network.f_hz * step_s))

    def template(self, values: Array, **more: Any) -> ScenarioTemplate:
        pairs = zip(self.parameters, values.tolist(), strict=True)
        changes = {parameter.key: value for parameter, value in pairs if not parameter.cell}
        return ScenarioTemplate(self._template.document, changes | more, like=self._template)

    def network(self, values: Array, base: Network) -> Network:
        changes: dict[Element, dict[str, float]] = defaultdict(dict)
        for parameter, value in zip(self.parameters, values.tolist(), strict=True):
            if parameter.cell:
                changes[parameter.cell[0]][parameter.cell[1]] = value
        return base.changed(changes) if changes else base

    def run(self, candidates: Sequence[Array]) -> list[RunOrError]:
        """Return each one's run, or why it has none."""
        outcomes: dict[int, RunOrError] = {}
        networks: dict[bytes, Network] = {}
        alike: dict[object, dict[int, ScenarioInstance]] = defaultdict(dict)
        in_network = [bool(parameter.cell) for parameter in self.parameters]
        for k, values in enumerate(candidates):
            network = self.network(values, self.base.network)
            network = networks.setdefault(values[in_network].tobytes(), network)
            try:
                duration_s = max(self._end_s, self.base.scenario.duration_s)
                template = self.template(values, duration_s=duration_s)
                draw = self._probed(template.draw(self.base.seed), network)
                alike[structure(draw)][k] = draw
            except InputError as error:
                outcomes[k] = error
        for draws in alike.values():
            rows = list(draws)
            for first in range(0, len(rows), BATCH_WIDTH):
                block = rows[first : first + BATCH_WIDTH]
                outcomes |= zip(
                    block, self._block(template, [draws[k] for k in block]), strict=True
                )
        self.count += len(candidates)
        return [outcomes[k] for k in range(len(candidates))]

    def _block(self, template: ScenarioTemplate, draws: list[ScenarioInstance]) -> list[RunOrError]:
        try:
            return [self._reduced(recording) for recording in run_alike(template, draws)]
        except (InputError, DivergenceError) as error:
            if len(draws) == 1:
                return [error]
            return [self._block(template, [draw])[0] for draw in draws]

    def _probed(self, draw: ScenarioInstance, network: Network) -> ScenarioInstance:
        """Add a fast, ideal sensor beside each recorded one, and move events by the lead."""
        scenario, recorded = draw.scenario, {x.signal.partition(".")[0] for x in self.traces}
        ideal = {"noise_pu": 0.0, "bits": None, "jitter_s": 0.0, "loss_pu": 0.0}
        ideal["rate_hz"] = min(_PROBE_HZ, 1 / scenario.solver_step_s)
        probes = [
            sensor.model_copy(update=ideal | {"name": sensor.name + _PROBE})
            for sensor in scenario.sensors
            if sensor.name in recorded
        ]
        scenario = scenario.model_copy(
            update={
                "sensors": scenario.sensors + probes,
                "events": [self._delayed(event) for event in scenario.events],
                "duration_s": self._end_s,
            }
        )
        bound = bind(draw.seed, scenario, network)
        return bound._replace(curves=draw.curves, outside=self.base.outside)

    def _delayed(self, event: Event) -> Event:
        until_s = event.until_s and max(event.until_s + self.lead_s, 0)
        return event.model_copy(
            update={"at_s": max(event.at_s + self.lead_s, 0), "until_s": until_s}
        )

    def _reduced(self, recording: Recording) -> Run:
        run, rate_hz = {}, recording.scenario.rate_of(recording.scenario.sensors[-1])
        for trace in self.traces:
            probe, t_s = trace.signal.replace(".", _PROBE + ".", 1), trace.t_s + self.lead_s
            t_s = t_s + recording.delay_of(probe) - _record_delay_s(recording, trace)
            t_s = t_s + (t_s < 0) / recording.network.f_hz  # before the run, a cycle later will do
            samples = map_coordinates(recording.read(probe), [t_s * rate_hz], mode="nearest")
            run[trace.name] = trace.reduced(np.asarray(samples))
            self.full_scale[trace.name] = recording.full_scale_of(probe)
        return run


def _record_delay_s(recording: Recording, trace: Trace) -> float:
    """Return a record's delay, if it was sampled as the scenario's sensor is, at its own rate."""
    scenario = recording.scenario
    sensor = scenario.sensors[scenario.signal_position(trace.signal)[0]]
    sensor = sensor.model_copy(update={"rate_hz": min(trace.rate_hz, 1 / scenario.solver_step_s)})
    sampling = scenario.sampling_of(sensor, recording.network.f_hz)
    return sampling.delay_s(trace.signal.partition(".")[2])
