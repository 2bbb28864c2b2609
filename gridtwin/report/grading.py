"""The time-current curves of a run's relays and fuses, with its faults and trips on them."""

import math
from collections.abc import Iterator
from itertools import cycle

import numpy as np

from ..analysis.grading import Graded, fault_current_a, faults_of, graded_devices, operations_of
from ..twin.components.relay.curves import CURVES
from ..twin.components.relay.settings import Fuse, Relay
from ..twin.simulation.recording.recording import Recording, Signal
from .page import COLOURS, FONT, RED, Figure, axis

_SHORTEST_S, _LONGEST_S = 0.003, 100.0
_MOST_FAULTS, _MOST_OPERATIONS = 8, 40
_LOGARITHMIC: Figure = {"type": "log", "dtick": "D2", "tickformat": "~g"}

_Curve = tuple[str, str, Signal, Signal]  # what follows the device's name, the dash, amperes, time


def grading_figure(recording: Recording) -> Figure | None:
    """Refer every current to the first device's voltage, so that a transformer hides nothing."""
    if not (devices := graded_devices(recording)):
        return None
    ratios = [device.nominal_kv / devices[0].nominal_kv for device in devices]
    faults = []
    for fault in faults_of(recording)[:_MOST_FAULTS]:
        seen = [fault_current_a(recording, x, fault) for x in devices] * np.array(ratios)
        if (current_a := float(np.fmax.reduce(seen, initial=0))) > 0:
            faults.append((f"{fault.phases} fault at {fault.at_s:g} s", current_a))
    marks = [a * ratio for x, ratio in zip(devices, ratios, strict=True) for a in _pickups(x)]
    low_a = 0.7 * min(marks)
    high_a = max([20 * min(marks), 3 * max(marks), *(1.5 * a for _, a in faults)])
    traces = [
        trace
        for device, ratio, colour in zip(devices, ratios, cycle(COLOURS))
        for trace in _traces(recording, device, ratio, colour, high_a)
    ]
    for (name, current_a), dash in zip(faults, cycle(("dash", "dot", "dashdot", "longdash"))):
        line = {"mode": "lines", "line": {"color": RED, "width": 1, "dash": dash}}
        traces.append({"x": [current_a] * 2, "y": [_SHORTEST_S, _LONGEST_S], "name": name} | line)
    title = f"Current at {devices[0].nominal_kv:g} kV (A)"
    layout = {
        "height": 560,
        "margin": {"l": 75, "r": 150, "t": 20, "b": 50},
        "xaxis": axis(title, range=[math.log10(low_a), math.log10(high_a)], **_LOGARITHMIC),
        "yaxis": axis(
            "Time (s)", range=[*map(math.log10, (_SHORTEST_S, _LONGEST_S))], **_LOGARITHMIC
        ),
        "font": FONT,
        "showlegend": True,
    }
    return {"data": traces, "layout": layout}


def _pickups(device: Graded) -> list[float]:
    if isinstance(own := device.settings, Fuse):
        return [own.melting_a]
    return [a for a in (own.pickup_a, own.earth_pickup_a, own.instantaneous_a) if a]


def _traces(
    recording: Recording, device: Graded, ratio: float, colour: str, high_a: float
) -> Iterator[Figure]:
    for suffix, dash, current_a, t_s in _curves(device.settings, high_a / ratio, recording):
        yield {
            "x": (ratio * current_a).tolist(),
            "y": t_s.tolist(),
            "name": device.label + suffix,
            "mode": "lines",
            "line": {"color": colour, "dash": dash},
        }
    if seen := [x for x in operations_of(recording, device) if x.current_a > 0][:_MOST_OPERATIONS]:
        yield {
            "x": [ratio * x.current_a for x in seen],
            "y": [max(x.after_s, _SHORTEST_S) for x in seen],
            "name": f"{device.label} operated",
            "mode": "markers",
            "marker": {"color": colour, "size": 10, "line": {"color": "white", "width": 1}},
        }


def _curves(own: Relay | Fuse, high_a: float, recording: Recording) -> Iterator[_Curve]:
    if isinstance(own, Fuse):
        current_a = _above(own.melting_a, high_a)
        yield "", "solid", current_a, own.time_s(current_a)
        return
    curve, cut_a = CURVES[own.curve], own.instantaneous_a or math.inf
    fastest_s = 0.5 / recording.network.f_hz
    fast_tms = own.reclosing and own.reclosing.fast_tms
    for suffix, dash, pickup_a, tms, until_a in (
        ("", "solid", own.pickup_a or own.instantaneous_a, own.tms, cut_a),
        (", fast", "dash", own.pickup_a, fast_tms, cut_a),
        (", earth", "dot", own.earth_pickup_a, own.earth_tms, math.inf),
        (", fast earth", "dashdot", own.earth_pickup_a, fast_tms, math.inf),
    ):
        if pickup_a and tms:
            step_a = [until_a * (1 + 1e-9), until_a * (1 + 2e-9)] if until_a < high_a else []
            current_a = np.union1d(_above(min(pickup_a, until_a), high_a), step_a)
            multiple = np.maximum(current_a / pickup_a, 1 + 1e-9)
            is_instant = current_a > until_a * (1 + 1.5e-9)
            t_s = np.where(is_instant, fastest_s, curve.time_s(multiple, tms))
            yield suffix, dash, current_a, np.minimum(t_s, 10 * _LONGEST_S) + own.breaker_s


def _above(pickup_a: float, high_a: float) -> Signal:
    """Return currents that crowd towards the pickup, where a curve is steepest."""
    excess: Signal = np.append(1e-9, np.geomspace(1e-4, high_a / pickup_a - 1, 150))
    return pickup_a * (1 + excess)
