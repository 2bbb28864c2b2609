"""The watermark as a scenario describes it, and the keys of its secret sequences."""

from typing import Annotated, Self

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
        "The secret. By default it follows from the seed; a remote plant's is drawn afresh.", None
    )

    def keys(self, seed: int) -> tuple[int, int]:
        """Return the keys of the signs for P and for Q."""
        secret = stream_key(seed, "watermark") if self.key is None else self.key
        return stream_key(secret, "p"), stream_key(secret, "q")

    def of_episode(self, seed: int, episode: int) -> Self:
        """A remote plant's clock starts again in each episode, but its dither must not."""
        key = stream_key(self.keys(seed)[0], f"episode/{episode}")
        return self.model_copy(update={"key": key}) if episode else self
