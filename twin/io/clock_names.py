"""The headings of a column of elapsed time."""

import re

_SECONDS_IN = {"s": 1.0, "sec": 1.0, "secs": 1.0, "second": 1.0, "seconds": 1.0, "ms": 1e-3}
_SECONDS_IN |= {"us": 1e-6, "\N{GREEK SMALL LETTER MU}s": 1e-6, "ns": 1e-9}
_SECONDS_IN |= {"\N{MICRO SIGN}s": 1e-6}
_ELAPSED = re.compile(
    r"(?:t|time|timestamp|elapsed|x-axis|source|x)(?:[ _/]*| in )"
    rf"[\[(]?({'|'.join(_SECONDS_IN)})[\])]?|(seconds?)",
    re.IGNORECASE,
)
BARE_TIME = re.compile("t|time|tout|timestamp", re.IGNORECASE)


def unit_of_time(heading: str) -> float | None:
    """Return the seconds in the unit of a heading such as `t_s` or `Time (ms)`."""
    found = _ELAPSED.fullmatch(heading)
    return _SECONDS_IN[(found[1] or found[2]).lower()] if found else None


def is_time(heading: str) -> bool:
    return bool(BARE_TIME.fullmatch(heading) or unit_of_time(heading))
