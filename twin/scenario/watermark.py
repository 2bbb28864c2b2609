"""The watermark as a scenario describes it, and the keys of its secret sequences."""

from typing import Annotated

from pydantic import Field

from .distributions import stream_key
from .fields import NonNegative, Positive, Section, described


class Watermark(Section):
    """A secret dither on every inverter's set-points, which must come back in the sensors."""

    size_pu: NonNegative = described(
        "Added to P and to Q, or taken from them, as a share of the rating.", 0.01, le=0.05
    )
    chip_s: Positive = described("How long each random sign is held.", 0.04, ge=0.01, le=1)
    key: Annotated[int, Field(ge=0)] | None = described(
        "The secret; by default it follows from the run's seed.", None
    )

    def keys(self, seed: int, inverters: int) -> list[tuple[int, int]]:
        """Return the keys of each inverter's sequences, for P and for Q.

        All have one for P, which adds up at the grid's connection and moves an island's frequency.
        Each has its own for Q, since in an island only what differs between them flows.
        """
        secret = stream_key(seed, "watermark") if self.key is None else self.key
        common = stream_key(secret, "p")
        return [(common, stream_key(secret, f"q/{row}")) for row in range(inverters)]
