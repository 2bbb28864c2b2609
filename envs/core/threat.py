"""What an attacker owns and may spend; docs/models/threat_model.md states the whole model."""

from collections.abc import Sequence
from typing import Annotated

from ...twin.core.errors import InputError, suggest
from ...twin.scenario.fields import Name, OneOrMore, Positive, Section, described

BUDGET_S = 0.1


class Threat(Section):
    """The sensors that an attacker owns, and its budget."""

    sensors: Annotated[list[Name], OneOrMore] | None = described(
        "That it owns; by default, all that the defender reads.", None, min_length=1
    )
    share_pu: Positive = described("Of any 0.1 s that it may forge; 1 is outright.", 0.4, le=1)
    size_pu: Positive = described("The most that it adds, of full scale.", 0.05, le=1)

    def owned(self, read: Sequence[str]) -> list[str]:
        """Return which of the sensors that a defender reads are the attacker's."""
        for name in (x for x in self.sensors or () if x not in read):
            raise InputError(f"the defender reads no sensor {name!r}{suggest(name, read)}")
        return [name for name in read if name in (self.sensors or read)]

    def owns_everything(self, read: Sequence[str]) -> bool:
        """Whether no honest sample is left, so that a consistent lie is another plant's truth."""
        return self.share_pu == 1 and len(self.owned(read)) == len(read)
