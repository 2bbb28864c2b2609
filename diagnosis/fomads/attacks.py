"""The paper's four attacks, drawn for each stored window and run by the cyber layer's own code."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...twin.attacks.base.rows import Tampering
from ...twin.attacks.base.windows import WindowAttacks
from ...twin.core.errors import InputError, suggest
from ...twin.solver.state import NONE
from ..data.classes import HEALTHY
from ..data.dataset import Dataset, concatenate

ATTACKS = ("bias", "noise", "replacement", "replay")

_SIZE_PU = 0.05  # of the bias at most, and of the noise's standard deviation
_STRETCH = (0.25, 0.6)  # of the samples after onset
_FEWEST_CYCLES_AFTER_ONSET = 2.9  # with fewer, such a stretch could hide the whole fault
_CYCLES_LEFT_TO_SEE = 1.5
_CYCLES_FOR_FULL_NOISE = 4


def genuine(data: Dataset) -> Dataset:
    """Return the rows that are not attacked, or all if there are none."""
    return data if data.is_attacked.all() else data[~data.is_attacked]


def usual_rows(data: Dataset) -> Dataset:
    """Return the rows that set a scale: those without a short circuit or sag, if there are any."""
    is_usual = data.y < len(data.spec.placed_classes)
    return data[is_usual] if is_usual.any() and not is_usual.all() else data


def attacked(
    data: Dataset,
    kinds: ArrayLike,
    rng: np.random.Generator,
    strength: float = 1.0,
    roaming: float = 0.0,
    bias: ArrayLike | None = None,
) -> Dataset:
    """Return a copy under one of ATTACKS, or under one for each row, where "" is none.

    A bias covers the window, and the others a stretch after the row's `onset`. The share `roaming`
    vary in start, end and size, as live attacks do. `strength` scales bias and noise, and `bias`
    fixes each channel's offset. Rows that are attacked already stay as they are.
    """
    if data.spec.features:
        raise InputError("these attacks need windows, but the data is a table of features")
    names = np.where(data.is_attacked, "", np.asarray(kinds, str))
    if strange := set(names.tolist()) - {"", *ATTACKS}:
        raise InputError(f"no attack is named {min(strange)!r}{suggest(min(strange), ATTACKS)}")
    onset, roams, first, end = _stretches(data, names, rng, roaming)
    names = np.where(first < end, names, "")
    spec, (count, channels, _) = data.spec, data.x.shape
    scale = [
        spec.full_scale.get(name) or np.abs(data.x[:, c]).max(initial=0)
        for c, name in enumerate(spec.channels)
    ]
    # Full noise would drown a fault that has only just begun.
    most = np.minimum((spec.window - onset) / spec.samples_per_cycle / _CYCLES_FOR_FULL_NOISE, 1)
    weakened = np.where(roams, most * np.minimum(rng.uniform(0.1, 1.3, count), 1), 1)[:, None]
    size = strength * weakened * _SIZE_PU * np.array(scale)
    offsets = size * rng.uniform(-1, 1, (count, channels)) if bias is None else np.asarray(bias)
    holds = (names == "replacement") & (rng.random(count) < 0.5)
    # A replay loops the whole cycles before onset, or failing any, those before it starts.
    cycle = spec.samples_per_cycle
    cycles = np.where(onset >= cycle, np.minimum(onset, first), first) // cycle
    period = np.rint(np.maximum(cycles, 1) * cycle).clip(1, spec.window).astype(int)
    is_replay, compiled = names == "replay", WindowAttacks()
    # A loop from before the window's onset is a replacement by given samples, and a hold by none.
    played = np.where(is_replay | (names == ""), "replacement", names)
    sizes = np.select([is_replay, holds], [period, 0], 1)[:, None]
    fields: dict[str, ArrayLike] = {
        "sensor": 0,
        "channel": np.arange(channels),
        "kind": np.array([compiled.number_of(x) for x in played.tolist()])[:, None],
        "first": first[:, None],
        "end": end[:, None],
        "key": rng.integers(2**48, size=(count, channels)),
        "start": np.arange(channels) * sizes,
        "size": sizes,
        "lag": NONE,
    }
    columns = np.broadcast_arrays(*(fields[name] for name in Tampering._fields))
    rows = np.stack(columns, axis=2).astype(float)
    stores = np.select([(names == x)[:, None] for x in ("bias", "noise")], [offsets, size], 0.0)
    x, apply = data.x.copy(), compiled.apply
    for n in np.flatnonzero(names != ""):
        window, store = x[n].T.astype(float, order="C"), stores[n]
        if is_replay[n]:
            store = window[(first[n] + np.arange(period[n])) % period[n]].T.ravel()
        apply(window, window.copy(), rows[n], store, 0, 0)
        x[n] = window.T
    before = data.rows.get("attack", "")
    return data.changed(x, attack=np.where(names != "", names, before))


def with_copies(data: Dataset, count: int, rng: np.random.Generator, **options: Any) -> Dataset:
    """Return the rows, then copies of them under the attacks in turn. Options are `attacked`'s."""
    turns = rng.integers(len(ATTACKS), size=len(data))
    kinds = (np.take(ATTACKS, turns + k, mode="wrap") for k in range(count))
    return concatenate([data, *(attacked(data, kind, rng, **options) for kind in kinds)])


def _stretches(
    data: Dataset, names: NDArray[np.str_], rng: np.random.Generator, roaming: float
) -> tuple[NDArray[Any], ...]:
    """Return each row's onset, whether its attack roams, and that attack's first sample and end."""
    count, window, cycle = len(data), data.spec.window, data.spec.samples_per_cycle
    stated = data.rows["onset"].to_numpy(float) if "onset" in data.rows else np.zeros(count)
    onset = np.rint(np.nan_to_num(stated)).clip(0, window).astype(np.intp)
    after = window - onset
    length = np.rint(after * rng.uniform(*_STRETCH, count)).astype(np.intp)
    first = onset + rng.integers(after - length + 1)
    is_bias = names == "bias"
    first, end = np.where(is_bias, 0, first), np.where(is_bias, window, first + length)

    roams = (rng.random(count) < roaming) | (after < _FEWEST_CYCLES_AFTER_ONSET * cycle)
    start = rng.integers(-window, window, count).clip(0)
    longest = np.where(names == "noise", 4, 2) * window  # or the model learns to skip noisy samples
    stop = (start + rng.integers(1, longest)).clip(max=window)
    first, end = np.where(roams, [start, stop], [first, end])
    is_replay = names == "replay"
    first = np.where(is_replay, np.maximum(first, np.ceil(cycle).astype(np.intp)), first)
    # A row whose fault is wiped out would teach that healthy signals are faulty.
    left = after - (end - np.maximum(first, onset)).clip(0)
    is_hidden = roams & (left < np.minimum(after, _CYCLES_LEFT_TO_SEE * cycle))
    is_hidden &= (is_replay | (names == "replacement")) & (data.labels != HEALTHY)
    return onset, roams, first, np.where(is_hidden, first, end)
