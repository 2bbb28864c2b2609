"""What the waveform viewer is told to show: panels of curves, shaded spans and bands."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle

from ..twin.core.signals import PHASE_WAVES
from ..twin.io.readings.names import PHASES
from .page import COLOURS
from .tracks import Json

_TITLES = dict.fromkeys(PHASES["v"], "Phase voltage (V)") | dict.fromkeys(
    PHASES["i"], "Current (A)"
)
_TITLES |= dict.fromkeys(("p_w", "q_var"), "Power (W, var)")
_TITLES |= {"v_v": "Line RMS (V)", "f_hz": "Frequency (Hz)", "soc_pu": "Charge (pu)"}
_TITLES |= {"vdc_v": "DC voltage (V)", "idc_a": "DC current (A)"}


def panel(
    title: str,
    signals: Mapping[str, str],
    colours: Iterable[str] = COLOURS,
    is_wave: bool = False,
) -> Json:
    """`signals` holds each curve's signal under its label."""
    curves = [
        {"label": label, "signal": signal, "colour": colour}
        for (label, signal), colour in zip(signals.items(), cycle(colours))
    ]
    return {"title": title, "curves": curves, "is_wave": is_wave}


def channel_panels(signals: Sequence[str]) -> list[Json]:
    """Give each sensor's channels of one kind a panel."""
    has_several = len({signal.rpartition(".")[0] for signal in signals}) > 1
    grouped: dict[str, dict[str, str]] = {}
    for signal in signals:
        sensor, _, channel = signal.rpartition(".")
        title = f"{sensor}: " * has_several + _TITLES.get(channel, channel)
        grouped.setdefault(title, {})[channel] = signal
    return [
        panel(
            title if "q_var" in own else title.replace(", var", ""),
            own,
            is_wave=min(own) in PHASE_WAVES,
        )
        for title, own in grouped.items()
    ]


def view(name: str, panels: Sequence[Json], note: str = "") -> Json:
    return {"name": name, "panels": panels, "note": note}


def span(from_s: float, until_s: float | None, style: str, label: str, text: str = "") -> Json:
    """A stretch of time, which lasts to the end if it has no `until_s`."""
    times = {"from_s": from_s, "until_s": until_s}
    return times | {"style": style, "label": label, "text": text or label}
