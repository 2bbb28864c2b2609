"""The test bench: one bus with the inverter, and a grid or loads. Cases run in lanes."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..twin.core.errors import DivergenceError, InputError
from ..twin.core.progress import Progress
from ..twin.core.signals import CHANNEL_COUNT, TRUTH
from ..twin.network.network import Network
from ..twin.simulation.batch import start_batch
from ..twin.simulation.binding import ScenarioInstance, structure
from ..twin.simulation.recording.recording import Recording
from ..twin.simulation.template import ScenarioTemplate
from ..twin.simulation.writing import Tree
from ..twin.solver.compiled import BATCH_WIDTH
from .criteria import Criterion
from .tested_unit import TestedUnit
from .traces import SAMPLES_A_CYCLE, Traces, traces_of

STIFF = 200.0  # as a short-circuit ratio: it stands for a laboratory's source
BEFORE_S = 1.0  # in which a controller may settle
_RX = 0.1
_METER = "test bench"
_STEPS_A_PART = 20_000


@dataclass(frozen=True)
class BenchCase:
    """One disturbance. Powers are in pu of the rating, and times count from the disturbance."""

    name: str
    events: Sequence[Tree]
    seconds: float
    criteria: Sequence[Criterion]
    p_pu: float
    scr: float | None = STIFF  # None leaves the grid out
    load_pu: complex = 0j
    shunts_pu: Sequence[float] = ()  # of reactive power drawn
    settings: Tree = field(default_factory=dict)  # that the inverter takes in this case
    before_s: float = BEFORE_S

    @property
    def run_s(self) -> float:
        return self.before_s + self.seconds


class Bench:
    """Runs cases on one device."""

    def __init__(self, device: TestedUnit, seed: int) -> None:
        self.device, self._seed = device, seed
        self._nets: dict[object, Any] = {}
        self._networks: dict[object, Network] = {}

    def run(self, cases: Sequence[BenchCase], progress: Progress | None = None) -> list[Traces]:
        """Cases of like length share a block of lanes, since it runs as long as its longest."""
        alike = defaultdict(list)
        drawn = [self._drawn(case) for case in cases]
        for k in sorted(range(len(cases)), key=lambda k: -cases[k].run_s):
            alike[structure(drawn[k][1])].append(k)
        blocks = [
            x[n : n + BATCH_WIDTH] for x in alike.values() for n in range(0, len(x), BATCH_WIDTH)
        ]
        total_s, done_s = sum(cases[block[0]].run_s for block in blocks), 0.0
        found: dict[int, Traces] = {}

        def note(seconds: float) -> None:
            nonlocal done_s
            done_s += seconds
            if progress:
                progress(min(done_s / total_s, 1.0))

        for block in blocks:
            lanes = [(cases[k], *drawn[k]) for k in block]
            found |= zip(block, self._run_block(lanes, note), strict=True)
        return [found[k] for k in range(len(cases))]

    def _run_block(
        self,
        lanes: Sequence[tuple[BenchCase, ScenarioTemplate, ScenarioInstance]],
        note: Callable[[float], None],
    ) -> Iterator[Traces]:
        case, template, _ = lanes[0]
        parts: list[list[Any]] = [[] for _ in lanes]
        trips: list[tuple[float, str] | None] = [None] * len(lanes)
        failure = None
        try:
            instances = [instance for *_, instance in lanes]
            batch = start_batch(template, instances, BATCH_WIDTH, is_bounded=False)
            last = batch.model.step_at(case.run_s)
            while (steps := min(last - batch.step, _STEPS_A_PART)) > 0:
                batch.start_part(steps)
                batch.advance(steps)
                for k, own in enumerate(parts):
                    own.append(_new_samples(recording := batch.recording(k), own))
                    trips[k] = _trip(recording)
                note(steps * batch.model.step_s)
        except (DivergenceError, InputError) as error:
            if len(lanes) > 1:  # to find whose it is
                for lane in lanes:
                    yield from self._run_block([lane], lambda seconds: None)
                return
            if isinstance(error, DivergenceError):
                parts[0].append(_new_samples(error.recording, parts[0]))
                failure = f"{error}; the disturbance is at {case.before_s:g} s"
            else:
                failure = str(error).removeprefix("scenario: ").removeprefix("inverters[0]: ")
                if case.scr:  # whereas without a grid, starting is part of the test
                    name = self.device.unit.name
                    raise InputError(f"{name} cannot start on the test bench: {failure}") from None
                parts[0].append(np.zeros((1, CHANNEL_COUNT)))
        for (case, *_), own, trip in zip(lanes, parts, trips, strict=True):
            count = round(case.run_s * SAMPLES_A_CYCLE * self.device.f_hz)
            cause = None
            if trip and trip[0] <= case.run_s:
                cause = f"a trip at {trip[0] - case.before_s:.3g} s: {trip[1]}"
            yield traces_of(np.concatenate(own)[:count], self.device, case.before_s, cause, failure)

    def _drawn(self, case: BenchCase) -> tuple[ScenarioTemplate, ScenarioInstance]:
        device, rating_va = self.device, self.device.unit.rating_va
        layout = case.scr is not None, bool(case.load_pu), len(case.shunts_pu)
        if layout not in self._nets:
            self._nets[layout] = _net(device, *layout)
        load_va = case.load_pu * rating_va
        loads = [{"load": 0, "p_w": load_va.real, "q_var": load_va.imag}] * bool(load_va)
        loads += [{"shunt": k, "q_var": q * rating_va} for k, q in enumerate(case.shunts_pu)]
        meter = {"name": _METER, "inverter": device.unit.name}
        meter_hz = SAMPLES_A_CYCLE * device.f_hz
        template = ScenarioTemplate(
            device.surroundings
            | {
                "network": self._nets[layout],
                "duration_s": 1000,  # so that cases of any length have one structure
                "inverters": [device.settings | {"p_w": case.p_pu * rating_va} | case.settings],
                "sensors": [meter | {"rate_hz": meter_hz}, *device.surroundings["sensors"]],
                "grids": [{"s_sc_va": case.scr * rating_va}] if case.scr else [],
                "loads": loads,
                "events": [x | {"at_s": case.before_s + x.get("at_s", 0)} for x in case.events],
            }
        )
        instance = template.draw(self._seed)
        # Lanes know their network by its identity.
        network = self._networks.setdefault(layout, instance.network)
        return template, instance._replace(network=network)


def _net(device: TestedUnit, has_grid: bool, has_load: bool, shunts: int) -> Any:
    import pandapower as pp

    net = pp.create_empty_network("the test bench", device.f_hz, add_stdtypes=False)
    bus, rating_mva = pp.create_bus(net, device.bus_v / 1e3), device.unit.rating_va / 1e6
    if has_grid:
        pp.create_ext_grid(net, bus, s_sc_max_mva=rating_mva, rx_max=_RX, x0x_max=1, r0x0_max=_RX)
    if has_load:
        pp.create_load(net, bus, rating_mva)
    for k in range(shunts):
        pp.create_shunt(net, bus, (-1) ** k * rating_mva)
    return net


def _new_samples(recording: Recording, earlier: Sequence[Any]) -> Any:
    """A part of a recording starts with the last sample of the part before."""
    return recording.samples[0][TRUTH, bool(earlier) :].copy()


def _trip(recording: Recording) -> tuple[float, str] | None:
    """Return the time and the cause of the first trip that the inverter has decided on."""
    trips: list[Any] = [event for event in recording.events if event.type == "trip"]
    return next(((x.at_s, x.cause) for x in trips if x.cause), None)
