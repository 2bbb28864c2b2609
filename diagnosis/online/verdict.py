"""What an observer concludes."""

from dataclasses import asdict, dataclass
from typing import Any

from ..data.classes import parse_class

STATES = ("healthy", "fault", "unknown")
HEALTHY, FAULT, UNKNOWN = range(3)


@dataclass(frozen=True)
class Verdict:
    """The plant's state and, separately, whether the data is under attack."""

    t_s: float  # of the look that reached it
    observer: str
    state: str  # healthy, fault or unknown
    fault: str | None = None  # the model's class, such as `inv2 a+`
    confidence: float = 0.0  # the probability of that state; zero if it is unknown
    under_attack: bool = False
    attack_confidence: float = 0.0  # the probability of an attack that the checks can see
    reason: str | None = None  # why the state is unknown
    alternatives: tuple[str, ...] = ()  # faults that the model cannot tell from this one
    lane: int = 0
    idle: tuple[str, ...] = ()  # if healthy: inverters in which an open switch could not show

    @property
    def name(self) -> str:
        """The fault, or else the state."""
        return self.fault or self.state

    @property
    def place(self) -> str | None:
        """Where the fault is, such as `inv2`, or `inv1|inv3` if it may be in either."""
        return parse_class(self.fault or "").place or None

    @property
    def places(self) -> list[str]:
        """Each place that the fault may be in."""
        return parse_class(self.fault or "").places

    @property
    def switches(self) -> list[str]:
        """The open switches, such as `["a+"]`."""
        return list(parse_class(self.fault or "").switches)

    def as_data(self) -> dict[str, Any]:
        """Return the verdict as `--json` gives it."""
        data = {key: value for key, value in asdict(self).items() if key != "lane"}
        lists = {"switches": self.switches, "alternatives": list(self.alternatives)}
        lists |= {"places": self.places, "idle": list(self.idle)}
        return data | lists | {"place": self.place}

    def __str__(self) -> str:
        text = f"{self.name} ({self.reason or _percent(self.confidence)})"
        if self.alternatives:
            text += f", which cannot be told from {' or '.join(self.alternatives)}"
        if self.idle:
            text += f", but no open switch could show in the idle {' or '.join(self.idle)}"
        return (
            text + f", data under attack ({_percent(self.attack_confidence)})" * self.under_attack
        )


def _percent(probability: float) -> str:
    return f"{probability:.0%}" if probability < 0.99 else "over 99%"
