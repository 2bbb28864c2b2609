"""What one chip of the watermark does to each sensor, as a twin of the plant predicts it."""

from typing import Any, NamedTuple

import numpy as np

from ...twin.components.inverter.events import Trip
from ...twin.components.scenario import Scenario
from ...twin.core.arrays import Floats
from ...twin.core.errors import DivergenceError, InputError
from ...twin.core.signals import COLUMNS, RECEIVED
from ...twin.estimation.topology import Topology
from ...twin.network.rows import Element
from ...twin.scenario.watermark import Watermark
from ...twin.simulation.batch import Batch
from ...twin.simulation.binding import ScenarioInstance, bind
from ...twin.simulation.twin import Twin

LEVELS = slice(COLUMNS["v_v"], COLUMNS["f_hz"] + 1)
POINTS_A_BLOCK = 8
LENGTH_S = 0.8
_FADING_S = 0.3  # at its end, so that it stops without a step
_SETTLING_S = 0.5  # after a trip
_PULSE_PU = 0.01
_QUIET_LINK = {"noise_pu": 0.0, "loss_pu": 0.0, "jitter_s": 0.0, "bits": None}
_DISPATCH: Any = {"p_w": True, "q_var": True, "dc": {"devices"}}


class Response(NamedTuple):
    """Of one sensor."""

    chip: Floats  # its block means after a chip of 1 pu, over (age, P's or Q's chip, V P Q f)
    nominal_v: float


def ages(chip_s: float, span_s: float) -> Floats:
    """Return the times from a chip's start to a block's end at which a response is given."""
    return np.arange(0, chip_s + LENGTH_S, span_s / POINTS_A_BLOCK)


def block_s(rate_hz: float, f_hz: float) -> float:
    """Return the time over which samples are averaged: whole cycles, and one sample or more."""
    return float(np.ceil(f_hz / rate_hz) / f_hz)


def likeness(scenario: Scenario) -> str:
    """Return what plants must agree on to share a response. Dispatch and loads hardly change it."""
    units = [unit.model_dump(exclude=_DISPATCH) for unit in scenario.inverters]
    return repr([units, [sensor.delay_s for sensor in scenario.sensors]])


def chip_responses(instance: ScenarioInstance, topology: Topology) -> list[Response] | None:
    """Return each sensor's response, or None if the plant cannot run with these breakers."""
    scenario = instance.scenario
    assert scenario.watermark
    names = [unit.name for unit in scenario.inverters]
    pulses = [[], [f"{x}.p_pu" for x in names], [f"{x}.q_pu" for x in names]]
    try:
        twin = quiet_twin(instance, topology)
        calm, *pulsed = (_after_pulse(twin.fork(), x, scenario.watermark.chip_s) for x in pulses)
    except (InputError, DivergenceError):
        return None
    responses = []
    for row, sensor in enumerate(scenario.sensors):
        change = np.stack([run[row] - calm[row] for run in pulsed], axis=1) / _PULSE_PU
        rate_hz = scenario.rate_of(sensor)
        span_s = block_s(rate_hz, instance.network.f_hz)
        means = _block_means(np.nan_to_num(change), rate_hz, span_s, scenario.watermark.chip_s)
        nominal_v = 0.0 if scenario.is_inside(sensor) else twin.nominal(f"{sensor.name}.v_v")
        responses.append(Response(means, nominal_v))
    return responses


def quiet_twin(instance: ScenarioInstance, topology: Topology) -> Twin:
    """Return the plant as its breakers stand, with no noise, no dither and nothing happening."""
    scenario = instance.scenario
    switched = {x: bool(state) for x, state in topology if isinstance(x, Element)}
    units = {x: state for x, state in switched.items() if x.kind == "inverter"}
    trips = [Trip(type="trip", inverter=str(x.key)) for x, state in units.items() if not state]
    network = instance.network.switched({x: on for x, on in switched.items() if x not in units})
    quiet = scenario.model_copy(
        update={
            "events": trips,
            "attacks": [],
            "watermark": Watermark(size_pu=0),
            "sensors": [sensor.model_copy(update=_QUIET_LINK) for sensor in scenario.sensors],
        }
    )
    kept: Any = {"curves": instance.curves, "outside": instance.outside, "fmus": instance.fmus}
    batch = Batch("the defender's twin", [bind(instance.seed, quiet, network)._replace(**kept)], 1)
    batch.model.reserve(0)
    (twin := Twin.of_batch(batch)).advance(_SETTLING_S * bool(trips))
    return twin


def _after_pulse(twin: Twin, nudged: list[str], chip_s: float) -> list[Floats]:
    firsts = [tape.shape[1] - 1 for tape in twin.recording().samples]
    for size_pu, seconds in ((_PULSE_PU, chip_s), (0.0, LENGTH_S)):
        twin.nudge(dict.fromkeys(nudged, size_pu))
        twin.advance(seconds)
    tapes = zip(twin.recording().samples, firsts, strict=True)
    return [tape[RECEIVED, first:, LEVELS] for tape, first in tapes]


def _block_means(samples: Floats, rate_hz: float, span_s: float, chip_s: float) -> Floats:
    t_s, ages_s = np.arange(len(samples)) / rate_hz, ages(chip_s, span_s)
    areas = samples.reshape(len(samples), -1).cumsum(axis=0).T / rate_hz
    means = [np.interp(ages_s, t_s, x) - np.interp(ages_s - span_s, t_s, x) for x in areas]
    fading = np.sin(np.pi / 2 * np.minimum((ages_s[-1] - ages_s) / _FADING_S, 1)) ** 2
    return np.asarray(np.transpose(means * fading / span_s).reshape(-1, *samples.shape[1:]))
