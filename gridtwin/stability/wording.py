"""The findings of a study in words and rows of text, which commands and pages share."""

from itertools import groupby

import pandas as pd

from .modal import Mode, Spectrum
from .nyquist import Nyquist
from .studies import RootLocus

_STATES_SHOWN = 3


def modes_in(table: pd.DataFrame) -> list[Mode]:
    return [Mode(*row) for row in table[list(Mode._fields)].itertuples(index=False)]


def is_stable(table: pd.DataFrame) -> bool:
    return Spectrum(modes_in(table), []).is_stable


def state_list(states: dict[str, float], most: int | None = None) -> str:
    return ", ".join(f"{name} {share:.0%}" for name, share in list(states.items())[:most])


def verdict(table: pd.DataFrame) -> str:
    return _verdict(modes_in(table))


def _verdict(modes: list[Mode]) -> str:
    if not modes:
        return "stable, and every mode dies within a cycle."
    if (worst := modes[0]).is_growing:
        growth = f"grows at {worst.real_per_s:.3g}/s"
        return f"UNSTABLE. The mode of {worst.leader} at {worst.f_hz:.4g} Hz {growth}."
    worst = min(modes, key=lambda mode: mode.damping_pu)
    place = f"in the mode of {worst.leader} at {worst.f_hz:.4g} Hz"
    return f"stable. The least damping is {worst.damping_pu:.3g}, {place}."


def _cells(mode: Mode) -> list[str]:
    numbers = f"{mode.real_per_s:.3f}", f"{mode.f_hz:.3f}", f"{mode.damping_pu:.3f}"
    return [*numbers, mode.frame, state_list(mode.states, _STATES_SHOWN)]


def mode_rows(table: pd.DataFrame) -> list[list[str]]:
    return [list(Mode._fields), *map(_cells, modes_in(table))]


def locus_rows(locus: RootLocus) -> list[list[str]]:
    """Return a heading, and each value's least damped mode that grows or is a device's."""
    table = locus.modes.assign(is_idle=lambda x: (x["frame"] == "abc") & (x["damping_pu"] > 0))
    first = table.sort_values(["is_idle", "damping_pu"], kind="stable").drop_duplicates("value")
    rows = dict(zip(first["value"], map(_cells, modes_in(first)), strict=True))
    rows |= {value: ["-"] * 4 + [why] for value, why in locus.unsettled.items()}
    return [["value", *Mode._fields], *([f"{x:.6g}", *rows[x]] for x in sorted(rows))]


def limit_lines(locus: RootLocus) -> list[str]:
    lines = []
    for limit in locus.limits:
        stable, other = ("below", "Above") if limit.is_stable_below else ("above", "Below")
        cause = f"there are no modes: {limit.cause.removesuffix('.')}"
        if limit.f_hz is not None:
            cause = f"the mode of {limit.cause} at {limit.f_hz:.4g} Hz grows"
        lines.append(f"Stable {stable} {locus.key} = {limit.value:.4g}. {other} it, {cause}.")
    word = "Stable" if is_stable(locus.modes) else "UNSTABLE"
    return lines or [f"{word} at every value of {locus.key}."]


def scan_lines(spectrum: Spectrum, loop: Nyquist | None) -> list[str]:
    lines = [f"By its modes the plant is {_verdict(spectrum.modes)}"]
    if loop is None:
        return lines
    circles = (
        f"encircle -1 {abs(loop.encirclements)} times"
        if loop.encirclements
        else "do not encircle -1"
    )
    nearest = f"come within {loop.least_distance:.3g} of it, at {loop.least_distance_hz:.4g} Hz"
    lines.append(f"The Nyquist loci {circles}, and {nearest} in the dq frame.")
    if loop.is_stable != spectrum.is_stable:
        return [*lines, "The unit or the network is unstable alone, so the margins say nothing."]
    if loop.gain_margin is not None:
        times = f"{loop.gain_margin:.3g} times the network's impedance"
        lines.append(f"Gain margin: a locus meets -1 at {times}, at {loop.gain_margin_hz:.4g} Hz.")
    if loop.phase_margin_deg is not None:
        margin = f"{loop.phase_margin_deg:.3g} degrees, at {loop.phase_margin_hz:.4g} Hz"
        lines.append(f"Phase margin: {margin}.")
    return lines


def active_bands(table: pd.DataFrame) -> list[tuple[float, float]]:
    """Return the first and last frequency of each stretch that is not passive."""
    points = sorted(zip(table["f_hz"].tolist(), table["is_passive"].tolist(), strict=True))
    runs = [list(run) for is_passive, run in groupby(points, lambda x: x[1]) if not is_passive]
    return [(run[0][0], run[-1][0]) for run in runs]


def passivity(table: pd.DataFrame, frame: str) -> str:
    where = "In the dq frame" if frame == "dq" else "In the positive sequence"
    bands = [
        f"at {low:.4g} Hz" if low == high else f"from {low:.4g} to {high:.4g} Hz"
        for low, high in active_bands(table)
    ]
    if not bands:
        return f"{where} it is passive at every frequency scanned."
    return f"{where} it is not passive {' and '.join(bands)}."
