"""What a link has carried and refused."""

from dataclasses import dataclass
from typing import Literal

LinkState = Literal["waiting", "live", "silent"]

# Each is a field of `Health` that counts packets which were dropped.
DROPS = ("short", "invalid", "repeated", "reordered", "late", "strangers")


@dataclass
class Health:
    """A link's state, and its counts of packets."""

    state: LinkState = "waiting"
    sent: int = 0
    received: int = 0
    lost: int = 0  # gaps in the peer's sequence
    short: int = 0  # of the wrong length
    invalid: int = 0  # with a wrong header, or a value that is not finite
    repeated: int = 0
    reordered: int = 0
    late: int = 0
    strangers: int = 0  # from an address that may not command
    limited: int = 0  # commands that were cut to their range
    gaps: int = 0  # in a stream, too long to fill
    silences: int = 0  # times that the watchdog acted
