"""A MATPOWER case as a pandapower network, through pandapower's converter.

That converter puts every tap on the high-voltage side, takes a transformer's charging for a
magnetising current, and leaves some open branches closed. So each case is first restated in a
form that it converts exactly.
"""

import logging
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..core.errors import InputError
from ..io.matlab.variables import read_variables
from .case_file import read_case

LARGEST_FILE_BYTES = 30_000_000
_ASSUMED_KV = 110.0
_NUMBER, _TYPE, _GS, _BS, _BASE_KV = 0, 1, 4, 5, 9  # columns of bus
_AT, _MBASE, _IS_ON = 0, 6, 7  # of gen
_FROM, _TO, _R, _X, _B, _RATING, _TAP, _SHIFT, _IS_CLOSED = 0, 1, 2, 3, 4, 5, 8, 9, 10  # of branch
_WIDTHS = {"bus": 13, "gen": 10, "branch": 11}
_LIMITS = {"bus": [11, 12], "gen": [3, 4, 8, 9], "branch": [5, 6, 7]}  # which may be infinite
_UNMODELLED = ["branch_r_asym", "branch_x_asym", "branch_g_asym", "branch_b_asym"]
_UNMODELLED += ["bus_dc", "busdc", "bus3p", "svc", "tcsc", "ssc", "vsc"]


def read_matpower(path: Path) -> tuple[Any, list[str]]:
    """Return a pandapowerNet, and notes on what the case left open."""
    case, notes = _case_in(path), []
    bus, gen, branch = (_table(case, name) for name in _WIDTHS)
    base_mva = _scalar(case, "baseMVA")
    if base_mva is None or not 0 < base_mva < np.inf:
        raise InputError("baseMVA should be a number above zero")
    _refuse_unmodelled(case)
    ends = _bus_rows(bus, branch[:, [_FROM, _TO]], "branch")
    _bus_rows(bus, gen[:, [_AT]], "gen")
    if (f_hz := _scalar(case, "f_hz") or _scalar(case, "freq")) is None:
        f_hz = 50.0
        notes.append("The case has no frequency, so 50 Hz is assumed; mpc.f_hz = 60 changes that.")
    if (is_unrated := bus[:, _BASE_KV] <= 0).any():
        bus[is_unrated, _BASE_KV] = kv = max(bus[:, _BASE_KV].max(), 0) or _ASSUMED_KV
        notes.append(f"{is_unrated.sum()} buses of the case have no baseKV; {kv:g} kV is assumed.")
    notes.append('MATPOWER\'s bus 1 has the name "1" in quotes, and the index 0, and so on.')
    _restate_branches(bus, branch, ends, base_mva, case.get("branch_g"))
    gen[gen[:, _MBASE] <= 0, _MBASE] = base_mva
    # The converter lets the first generator of a bus hold its voltage, even one that is off.
    is_spare = (gen[:, _IS_ON] <= 0) & np.isin(gen[:, _AT], gen[gen[:, _IS_ON] > 0, _AT])
    gen = gen[np.argsort(is_spare, kind="stable")]
    return _converted(bus, gen, branch, base_mva, f_hz), notes


def _case_in(path: Path) -> dict[str, Any]:
    if path.suffix.lower() == ".m":  # only its comments and names can be other than ASCII
        values = read_case(path.read_text("utf-8-sig", errors="replace"))
    else:
        values = dict(_fields(read_variables(path, LARGEST_FILE_BYTES)))
    owners = [x[:-3] for x in values if x.split(".")[-1] == "bus" and f"{x[:-3]}branch" in values]
    if len(owners := ["mpc."] if "mpc." in owners else owners) != 1:
        raise InputError(
            f"holds the cases {', '.join(x.strip('.') for x in owners)}; save one by itself"
            if owners
            else "has no bus and branch matrices, so it is not a MATPOWER case"
        )
    return {x.removeprefix(owners[0]): values[x] for x in values if x.startswith(owners[0])}


def _fields(variables: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in variables.items():
        if isinstance(value, dict):
            yield from ((f"{name}.{field}", inner) for field, inner in value.items())
        else:
            yield name, value


def _scalar(case: dict[str, Any], name: str) -> float | None:
    value = case.get(name)
    return float(value.item()) if isinstance(value, np.ndarray) and value.size == 1 else None


def _table(case: dict[str, Any], name: str) -> Any:
    given, width = case.get(name), _WIDTHS[name]
    if not isinstance(given, np.ndarray) or given.ndim != 2 or given.shape[1] < width:
        raise InputError(f"{name} should be a matrix of at least {width} columns")
    table = given[:, :width].astype(float)
    is_wrong = ~np.isfinite(table)
    is_wrong[:, _LIMITS[name] + [_MBASE] * (name == "gen")] = False
    for row, column in np.argwhere(is_wrong)[:1]:
        raise InputError(f"{name}({row + 1}, {column + 1}) is {table[row, column]}")
    return table


def _refuse_unmodelled(case: dict[str, Any]) -> None:
    links = case.get("dcline")
    if isinstance(links, np.ndarray) and links.ndim == 2 and links[:, 2:3].any():
        raise InputError("its dcline cannot be modelled; set its status to 0, or remove it")
    for name in _UNMODELLED:
        if isinstance(case.get(name), np.ndarray) and case[name].any():
            raise InputError(f"its {name} cannot be modelled")


def _bus_rows(bus: Any, numbers: Any, table: str) -> Any:
    rows = {number: row for row, number in enumerate(bus[:, _NUMBER].tolist())}
    if len(rows) < len(bus) or any(number % 1 or not 0 <= number < 2**31 for number in rows):
        raise InputError("the buses' numbers should be whole, and all different")
    for row in np.flatnonzero(~np.isin(bus[:, _TYPE], (1, 2, 3, 4)))[:1]:
        raise InputError(f"bus {bus[row, _NUMBER]:g} has the type {bus[row, _TYPE]:g}, not 1 to 4")
    for row, column in np.argwhere(~np.isin(numbers, bus[:, _NUMBER]))[:1]:
        raise InputError(
            f"{table} {row + 1} is at bus {numbers[row, column]:g}, which is not there"
        )
    return np.array([rows[x] for x in numbers.ravel().tolist()], int).reshape(numbers.shape)


def _restate_branches(bus: Any, branch: Any, ends: Any, base_mva: float, losses: Any) -> None:
    """Move transformers' shunts to their buses, and let each start at its high-voltage end."""
    branch[branch[:, _TAP] == 0, _TAP] = 1
    tap = branch[:, _TAP].copy()
    is_transformer = (tap != 1) | (branch[:, _SHIFT] != 0)
    is_live = (branch[:, _IS_CLOSED] != 0) & (bus[ends, _TYPE] != 4).all(axis=1)
    shunts = {_BS: branch[:, _B] * is_transformer}
    if np.size(losses) == len(branch) and isinstance(losses, np.ndarray):  # pandapower adds these
        shunts[_GS] = losses.ravel()
    for column, total_pu in shunts.items():
        half = total_pu * is_live * base_mva / 2
        np.add.at(bus[:, column], ends.ravel(), np.column_stack([half / tap**2, half]).ravel())
    branch[is_transformer, _B] = 0
    from_kv, to_kv = bus[ends, _BASE_KV].T
    is_rated = (branch[:, _RATING] > 0) & (branch[:, _RATING] < np.inf)
    branch[~is_rated, _RATING] = np.where(is_transformer | (from_kv != to_kv), base_mva, 0)[
        ~is_rated
    ]
    rising = np.flatnonzero(is_transformer & (from_kv < to_kv))
    branch[rising, _FROM], branch[rising, _TO] = branch[rising, _TO], branch[rising, _FROM]
    branch[rising, _R : _X + 1] *= tap[rising, None] ** 2
    branch[rising, _TAP], branch[rising, _SHIFT] = 1 / tap[rising], -branch[rising, _SHIFT]


def _converted(bus: Any, gen: Any, branch: Any, base_mva: float, f_hz: float) -> Any:
    from pandapower.converter.pypower import from_ppc

    names = [str(int(number)) for number in bus[:, _NUMBER]]
    for numbers in (bus[:, _NUMBER], gen[:, _AT], branch[:, _FROM], branch[:, _TO]):
        numbers -= names.count("0") == 0  # as pandapower's from_mpc counts
    case = {"baseMVA": base_mva, "bus": bus, "gen": gen, "branch": branch, "bus_name": names}
    log = logging.getLogger(from_ppc.__module__)
    was_disabled, log.disabled = log.disabled, True
    try:
        with warnings.catch_warnings(action="ignore"):
            net = from_ppc(case, f_hz=f_hz)
    finally:
        log.disabled = was_disabled
    is_impedance = (net._from_ppc_lookups["branch"]["element_type"] == "impedance").to_numpy()
    net.impedance["in_service"] = branch[is_impedance, _IS_CLOSED] != 0
    return net
