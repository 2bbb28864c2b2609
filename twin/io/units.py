"""Units as files spell them."""

import re

_UNITS = {unit.lower(): unit for unit in ("V", "A", "W", "var", "VA", "Hz", "pu")}
_UNITS |= {"volt": "V", "volts": "V", "amp": "A", "amps": "A", "ampere": "A", "amperes": "A"}
_UNITS |= {"watt": "W", "watts": "W"}
_UNITS |= {"\N{CYRILLIC SMALL LETTER VE}": "V", "\N{CYRILLIC SMALL LETTER A}": "A"}
_PREFIXES = {"": 1.0, "k": 1e3, "\N{CYRILLIC SMALL LETTER KA}": 1e3, "g": 1e9, "m": 1e-3}
_PREFIXES |= {"u": 1e-6, "μ": 1e-6, "kilo": 1e3, "mega": 1e6, "milli": 1e-3, "micro": 1e-6}
_PREFIXED = re.compile(f"({'|'.join(_PREFIXES)})({'|'.join(_UNITS)})")
_BRACKETS = re.compile(r"[\[({]([^\[({]*?)[\])}]")
_TIMES = "x*\N{MULTIPLICATION SIGN}"
# A share, a raw count or a multiplier, wherever it stands in a heading.
_RELATIVE = re.compile(
    rf"[%‰]|(?<![^\W_])(p\.?u|per ?(unit|cent)|pct|counts?|lsb|[{_TIMES}] ?(10+|0[.,]\d+)"
    rf"|10+ ?[{_TIMES}])(?![^\W_])",
    re.IGNORECASE,
)
_UNSCALED = re.compile(
    rf"raw|adc|digits?|bits?|div|db\w*|(?-i:M ?A|[np]A)|[{_TIMES}/] ?\d[\d.,]*|\w+ sec(ondary)?\.?",
    re.IGNORECASE,
)
_FACTOR = re.compile(rf"(?<![^\W_{_TIMES}])\d|[{_TIMES}]\d|/")


def in_si(unit: str) -> tuple[str, float] | None:
    """Return a unit without its prefix, and the prefix's factor."""
    unit = re.sub(r"^(\w) (?=\w)", r"\1", unit.strip())  # as in `k A`
    found = _PREFIXED.fullmatch(unit.casefold())
    if not found or unit == "MA":  # which a recorder that writes capitals means as mA
        return None
    base = _UNITS[found[2]]
    # pandapower's p_mw and q_mvar are mega too.
    is_mega = unit[0] == "M" or (base in ("W", "var", "VA") and unit[1:2].islower())
    return base, 1e6 if found[1] == "m" and is_mega else _PREFIXES[found[1]]


def unclear_unit(heading: str) -> str:
    """Return the part of a heading, such as `%` or `x10 A`, that leaves its scale open."""
    for text in map(str.strip, _BRACKETS.findall(heading)):
        units = [si for word in re.findall(rf"[^\W\d_{_TIMES}]+", text) if (si := in_si(word))]
        is_qualified = units and (_FACTOR.search(text) or any(si[1] != 1 for si in units))
        if (
            _RELATIVE.search(text)
            or _UNSCALED.fullmatch(text)
            or (is_qualified and not in_si(text))
        ):
            return text
    found = _RELATIVE.search(heading)
    return found[0] if found else ""
