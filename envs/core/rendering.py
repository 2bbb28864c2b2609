"""A picture of an episode so far."""

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.typing import NDArray

from ...twin.simulation.recording.recording import Recording
from .task import Task

_AXES = {
    "f_hz": ("Frequency (Hz)", 1.0),
    "v_v": ("Voltage (V)", 1.0),
    "vdc_v": ("DC voltage (V)", 1.0),
    "p_w": ("Power (kW)", 1e-3),
    "soc_pu": ("Charge (%)", 100.0),
    "ia_a": ("Phase a (A)", 1.0),
}
_MOST_SENSORS, _MOST_POINTS = 10, 4000


def frame(recording: Recording, task: Task) -> NDArray[np.uint8]:
    """True signals are solid. Where a link is attacked, what was received is dotted."""
    figure = Figure(figsize=(8, 4.8), dpi=100)
    figure.subplots_adjust(0.11, 0.1, 0.83, 0.93, hspace=0.12)
    axes = figure.subplots(len(task.pictured), sharex=True, squeeze=False)[:, 0]
    lines, signals, attacked = {}, recording.signals, recording.attacked_sensors()
    names = task.table.names
    for axis, channel in zip(axes, task.pictured, strict=True):
        label, gain = _AXES.get(channel, (channel, 1.0))
        axis.set(ylabel=label, xlim=(0, recording.scenario.duration_s))
        axis.ticklabel_format(axis="y", useOffset=False)
        axis.grid(alpha=0.3)
        for k, sensor in enumerate(recording.sensors[:_MOST_SENSORS]):
            if (signal := f"{sensor}.{channel}") not in signals:
                continue
            t_s = recording.times(sensor)
            shown = slice(None, None, -(-len(t_s) // _MOST_POINTS))
            true, received = (gain * recording.read(signal, x)[shown] for x in (True, False))
            (lines[sensor],) = axis.plot(t_s[shown], true, f"C{k}", linewidth=1.2)
            if sensor in attacked or f"push:{signal}" in names or f"offset:{signal}" in names:
                axis.plot(t_s[shown], received, f"C{k}:", linewidth=0.6, alpha=0.6, zorder=1)
    axes[-1].set_xlabel("Time (s)")
    title = f"{task.name} on {recording.name}, seed {recording.seed}, {recording.duration_s:.3f} s"
    figure.suptitle(title, y=0.985, fontsize=11, parse_math=False)
    figure.legend(lines.values(), lines, loc="center right", frameon=False, fontsize=9)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()  # type: ignore[no-untyped-call]
    return np.array(np.asarray(canvas.buffer_rgba())[..., :3])  # type: ignore[no-untyped-call]
