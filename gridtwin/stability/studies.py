"""The public functions, which take a scenario and return tables."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..twin.core.arrays import Floats
from ..twin.core.code import Code, load_code
from ..twin.core.errors import DivergenceError, InputError
from ..twin.core.progress import Progress
from ..twin.scenario.document import ScenarioSource
from ..twin.simulation.template import ScenarioTemplate, template_of
from .impedance import Scanner
from .locus import Limit, traced
from .modal import Mode, Spectrum, notes_of, spectrum_of
from .nyquist import Nyquist, nyquist_of
from .point import point_of

Overrides = Mapping[str, Any] | None
Frame = Literal["sequence", "dq"]

MOST_VALUES, MOST_FREQUENCIES = 1000, 10_000
USUAL_BAND_HZ, USUAL_COUNT = (1.0, 2000.0), 100
_ROUNDING = 1e-4  # of an impedance, by which a lossless one may seem active


def modes(
    scenario: ScenarioSource | ScenarioTemplate,
    seed: int = 0,
    overrides: Overrides = None,
    at_s: float = 0.0,
    progress: Progress | None = None,
    code: Code = None,
) -> pd.DataFrame:
    """Return the eigenvalues, with the least stable first and each pair once.

    The columns are `real_per_s`, `f_hz`, `damping_pu`, `frame` and `states`. The point is the
    steady state that the events up to `at_s` lead to. `attrs["notes"]` says what was left out.
    """
    load_code(code)
    spectrum = _spectrum(template_of(scenario, overrides), seed, at_s, progress)
    table = pd.DataFrame(spectrum.modes, columns=list(Mode._fields))
    table.attrs["notes"] = notes_of([spectrum])
    return table


def _spectrum(
    template: ScenarioTemplate, seed: int, at_s: float, progress: Progress | None = None
) -> Spectrum:
    with template.document.locating():
        return spectrum_of(point_of(template.draw(seed), at_s), progress)


@dataclass(frozen=True)
class RootLocus:
    """The modes at each `value` of a setting, and the `limits` of stability between the values.

    A limit has a `value`, `is_stable_below`, the growing mode's `f_hz` and a `cause`.
    """

    key: str
    modes: pd.DataFrame
    limits: list[Limit]
    unsettled: dict[float, str]  # the values that have no steady state, and why


def root_locus(
    scenario: ScenarioSource | ScenarioTemplate,
    key: str,
    values: ArrayLike,
    seed: int = 0,
    overrides: Overrides = None,
    at_s: float = 0.0,
    progress: Progress | None = None,
    code: Code = None,
) -> RootLocus:
    """Find the modes at each value of a key such as `inverters.inv1.inertia_s`.

    Between a stable value and one that is not, the limit is found to 0.1%.
    """
    load_code(code)
    numbers = _numbers("values", values, MOST_VALUES)
    document = template_of(scenario, overrides).document

    def spectrum_at(value: float) -> Spectrum | InputError:
        template = ScenarioTemplate(document, {key: value})
        try:
            return _spectrum(template, seed, at_s)
        except (InputError, DivergenceError) as error:
            return InputError(error)

    spectra, limits = traced(spectrum_at, numbers.tolist(), progress)
    found = {value: x for value, x in spectra.items() if isinstance(x, Spectrum)}
    unsettled = {value: str(x) for value, x in spectra.items() if value not in found}
    if not found:
        raise InputError(next(iter(unsettled.values())))
    rows = [(value, *mode) for value, spectrum in found.items() for mode in spectrum.modes]
    table = pd.DataFrame(rows, columns=["value", *Mode._fields])
    table.attrs["notes"] = notes_of(found.values())
    return RootLocus(key, table, limits, unsettled)


def scan(
    scenario: ScenarioSource | ScenarioTemplate,
    bus: int | str | None = None,
    f_hz: ArrayLike | None = None,
    seed: int = 0,
    overrides: Overrides = None,
    inverter: str | None = None,
    device: str | None = None,
    frame: Frame = "sequence",
    at_s: float = 0.0,
    progress: Progress | None = None,
    code: Code = None,
) -> pd.DataFrame:
    """Return the impedance of all that is at a `bus`, or of one `inverter` or plug-in `device`.

    There is a row for each of `f_hz`, by default 100 from 1 Hz to 2 kHz. `r_ohm` and `x_ohm` are
    the positive sequence, and `r_negative_ohm` and so on the others. With `frame="dq"` the columns
    run from `r_dd_ohm` to `x_qq_ohm`. `is_passive` is false where the impedance gives out energy.
    """
    load_code(code)
    scanner = scanner_of(template_of(scenario, overrides), seed, at_s, bus, inverter, device)
    return impedance_table(scanner, f_hz, frame, progress)


def nyquist(
    scenario: ScenarioSource | ScenarioTemplate,
    inverter: str | None = None,
    seed: int = 0,
    overrides: Overrides = None,
    device: str | None = None,
    at_s: float = 0.0,
    code: Code = None,
) -> Nyquist:
    """Set an `inverter`, or a plug-in `device`, against the rest of the plant as it sees it."""
    load_code(code)
    template = template_of(scenario, overrides)
    return nyquist_of(scanner_of(template, seed, at_s, None, inverter, device))


def scanner_of(
    template: ScenarioTemplate,
    seed: int,
    at_s: float,
    bus: int | str | None,
    inverter: str | None,
    device: str | None,
    progress: Progress | None = None,
) -> Scanner:
    given = {"bus": bus, "inverter": inverter, "device": device}
    if len(place := {key: x for key, x in given.items() if x is not None}) != 1:
        raise InputError("name one thing to scan: a bus, an inverter or a device")
    with template.document.locating():
        return Scanner(template.draw(seed), place, at_s, progress)


def impedance_table(
    scanner: Scanner, f_hz: ArrayLike | None, frame: str, progress: Progress | None = None
) -> pd.DataFrame:
    f_hz = frequencies(scanner, f_hz)
    if frame == "dq":
        matrices = scanner.dq(f_hz, progress)
        ohms = dict(zip(("_dd", "_dq", "_qd", "_qq"), matrices.reshape(-1, 4).T, strict=True))
        least = np.linalg.eigvalsh(matrices + matrices.conj().mT)[:, 0] / 2
    elif frame == "sequence":
        sequences = zip(
            ("", "_negative", "_zero", "_network"), scanner.sequences(f_hz, progress), strict=True
        )
        ohms = {name: z for name, z in sequences if z is not None}
        least = ohms[""].real
    else:
        raise InputError(f"frame is {frame!r}, but should be sequence or dq")
    columns: dict[str, Any] = {"f_hz": f_hz}
    for name, z in ohms.items():
        columns |= {f"r{name}_ohm": z.real, f"x{name}_ohm": z.imag}
    columns["is_passive"] = least >= -_ROUNDING * np.abs(next(iter(ohms.values())))
    table = pd.DataFrame(columns)
    table.attrs["notes"] = scanner.notes
    return table


def frequencies(scanner: Scanner, f_hz: ArrayLike | None) -> Floats:
    if f_hz is None:
        return np.geomspace(
            USUAL_BAND_HZ[0], min(USUAL_BAND_HZ[1], scanner.highest_hz), USUAL_COUNT
        )
    numbers = _numbers("f_hz", f_hz, MOST_FREQUENCIES)
    if numbers.min() <= 0:
        raise InputError(f"f_hz holds {numbers.min():g}, but frequencies must be above zero")
    if numbers.max() > scanner.highest_hz and not math.isclose(numbers.max(), scanner.highest_hz):
        raise InputError(
            f"f_hz holds {numbers.max():g}, above {scanner.highest_hz:g} Hz, which is a quarter of "
            "the step rate; shorten step_s"
        )
    return numbers


def _numbers(name: str, given: Any, most: int) -> Floats:
    try:
        numbers = np.array(given, float).ravel()
    except (TypeError, ValueError):
        numbers = np.array([np.nan])
    if not (0 < len(numbers) <= most and np.isfinite(numbers).all()):
        raise InputError(f"{name} should be a list of 1 to {most:,} finite numbers")
    return numbers
