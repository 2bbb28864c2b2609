"""What a file's channel measures, judged from its name, phase and unit."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ..core.signals import COLUMNS
from .tables import Values
from .units import in_si, unclear_unit

# How a channel came to stand for a signal. Only the best kind present is considered.
CHOSEN, BY_OWN_NAME, BY_PHASE_FIELD, BY_NAME = range(4)

_QUANTITIES = {"A": "i", "V": "v"}
_OTHER_UNITS = ("W", "var", "VA", "Hz", "status")
_SPELT_OUT = {
    "i": re.compile(r"curr|(?<![^\W_])i_?l?[abc123](?![a-z])", re.IGNORECASE),
    "v": re.compile(r"volt|(?<![^\W_])[uv]_?l?[abc123]{1,2}(?![a-z])", re.IGNORECASE),
}
_FAMILIES = (("a", "b", "c"), ("u", "v", "w"), ("r", "s", "t"), ("1", "2", "3"))
_PAIRS = ("ab", "bc", "ca")
_PHASES = {
    **{x: (family, "abc"[k]) for family in _FAMILIES for k, x in enumerate(family)},
    **{f[k] + f[(k + 1) % 3]: (f, pair) for f in _FAMILIES for k, pair in enumerate(_PAIRS)},
}
_PHASE = rf"(?:ph(?:ase)? ?|l)?(?P<phase>{'|'.join(sorted(_PHASES, key=len, reverse=True))})"
_QUANTITY = r"(?P<quantity>curr(?:ent)?|volt(?:age)?|[iuv])"
_NAMES = [
    re.compile(rf"(?<![a-z0-9]){form}(?![a-z])")
    for form in (
        rf"{_QUANTITY} ?{_PHASE}[neg]?",
        rf"{_PHASE} {_QUANTITY}",
        r"(?P<quantity>i)s ?(?P<phase>[abc])",  # a stator's
        rf"(?P<quantity>){_PHASE}$",
    )
]
_NO_WAVEFORM = re.compile(r"rms|ang|mag|ref|seq|thd|peak|mean|avg")
_BRACKETED = re.compile(r"(.*?)\s*[\[(]\s*([^\[(]*?)\s*[\])]")
_INNER_UNIT = re.compile(r"\s*[\[({]([^\[({]*?)[\])}]")
_SUFFIXED = re.compile(r"(.+?)(?: in |[ _/]+)([^ _/]+)")
LINE_VOLTAGES = tuple(f"v{pair}_v" for pair in _PAIRS)
SIGNALS = (*COLUMNS, *LINE_VOLTAGES)


class FileChannel(NamedTuple):
    """One channel as a file holds it."""

    label: str  # as the file spells it
    stem: str  # the label without its unit
    unit: str  # SI where it is understood, and otherwise the file's
    values: Values
    phase: str = ""  # a COMTRADE channel's own field
    factor: float = 1.0  # from the file's unit to SI
    signal: str | None = None  # such as ia_a
    rank: int = BY_NAME
    number: int = 0  # of its column, or among a COMTRADE record's channels, from 1
    unscaled: str | None = None  # the signal that its name gives, but its unit does not fit


def from_heading(heading: str, values: Values) -> FileChannel:
    """Split `Ia [kA]` or `ia_ka` into a name and a unit. In `I_a`, the last letter is a phase."""
    found = _BRACKETED.fullmatch(heading) or _SUFFIXED.fullmatch(heading)
    if (unit := unclear_unit(heading)) and not in_si(unit):
        return FileChannel(
            heading, found[1] if found and found[2] == unit else heading, unit, values
        )
    if found and (si := in_si(found[2])):
        is_own = heading.rpartition(".")[2].lower() in SIGNALS
        may_be_phase = found.re is _SUFFIXED and found[2].lower() in _PHASES and not is_own
        if not may_be_phase or _named(found[1], "") or not _named(heading, ""):
            scaled = values if si[1] == 1 else values * si[1]
            return FileChannel(heading, found[1], si[0], scaled, factor=si[1])
    if unit:
        return FileChannel(heading, heading, unit, values)
    for bracketed in _INNER_UNIT.finditer(heading):
        if (si := in_si(bracketed[1])) and si[1] != 1:
            stem = heading.replace(bracketed[0], "")
            return FileChannel(heading, stem, si[0], values * si[1], factor=si[1])
    return FileChannel(heading, heading, "", values)


def own_name(channel: FileChannel) -> str:
    """Return the stem with its SI unit as a suffix, as gridtwin's own signals have."""
    suffix = f"_{channel.unit.lower()}"
    return channel.stem if channel.stem.lower().endswith(suffix) else channel.stem + suffix


def identified(channels: Sequence[FileChannel]) -> list[FileChannel]:
    """Give each channel the signal that it may stand for, if there is one."""
    guesses = [_guess(channel) for channel in channels]
    phases = defaultdict(set)
    for _, family, signal in filter(None, guesses):
        phases[family, signal[0]].add(signal)
    found = []
    for channel, guess in zip(channels, guesses, strict=True):
        # A lone I2 or Is is a sequence or a source current, and no phase.
        if guess and (guess[1] == _FAMILIES[0] or len(phases[guess[1], guess[2][0]]) >= 3):
            si = in_si(guess[2].partition("_")[2])
            if guess[0] == BY_OWN_NAME or (si and channel.unit in ("", si[0])):
                channel = channel._replace(signal=guess[2], rank=guess[0])
            else:
                channel = channel._replace(unscaled=guess[2])
        found.append(channel)
    return found


def _guess(channel: FileChannel) -> tuple[int, tuple[str, ...], str] | None:
    """Return the rank, the family of phase letters, and the signal."""
    name = own_name(channel).rpartition(".")[2].lower()
    is_waveform = name[1:-2] in _PHASES  # `IA` has no better claim than `IA2`
    if name in SIGNALS and (not is_waveform or channel.label.lower().endswith(name)):
        return BY_OWN_NAME, _FAMILIES[0], name
    quantity, field = _QUANTITIES.get(channel.unit), channel.phase.lower().replace("l", "")
    is_other = not quantity and channel.unit in _OTHER_UNITS
    if is_other or _NO_WAVEFORM.search(channel.stem.lower()):
        return None
    named = _named(channel.stem, channel.unit)
    if quantity and not _SPELT_OUT[quantity].search(channel.stem):
        # A current probe's output is in volts, but its name says what it stands for.
        named = _named(channel.stem, "") or named
        quantity = named[0] if named else quantity
    family: tuple[str, ...]
    is_between_lines = named and named[2] in _PAIRS  # its field may hold only the first
    if quantity and (phase := _PHASES.get(field.removesuffix("n"))):
        rank, family = BY_PHASE_FIELD, _FAMILIES[0]
        letters = named[2] if named and is_between_lines else phase[1]
    elif named:
        rank, (quantity, family, letters) = BY_NAME, named
    else:
        return None
    signal = f"{quantity}{letters}_{'a' if quantity == 'i' else 'v'}"
    return (rank, family, signal) if signal in SIGNALS else None


def _named(name: str, unit: str) -> tuple[str, tuple[str, ...], str] | None:
    """Return the quantity, family and phase in a name such as `IL1` or `Phase A current`."""
    text = re.sub(r"[\W_]+", " ", name.lower()).strip()
    for form in _NAMES:
        if found := form.search(text):
            letter = found["quantity"][:1].translate(str.maketrans("cu", "iv"))
            is_bare = not letter and found.start() > 0  # as in "Channel 1"
            if not is_bare and (quantity := _QUANTITIES.get(unit, letter)):
                return quantity, *_PHASES[found["phase"]]
    return None
