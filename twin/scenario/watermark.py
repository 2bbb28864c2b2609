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
    chip_s: Positive = described("How long each random sign is held.", 0.02, ge=0.01, le=1)
    key: Annotated[int, Field(ge=0)] | None = described(
        "The secret. By default it follows from the seed, and on hardware it is drawn afresh.", None
    )

    def keys(self, seed: int, episode: int = 0) -> tuple[int, int]:
        """Return the keys of the signs for P and for Q. A remote plant's episodes count up."""
        secret = stream_key(seed, "watermark") if self.key is None else self.key
        return stream_key(secret, f"p/{episode}"), stream_key(secret, f"q/{episode}")
