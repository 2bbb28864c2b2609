"""The settings of a GAN, which a stored model needs although it runs without torch."""

from typing import Annotated, Literal, Self

from pydantic import Field

from ...twin.scenario.fields import NonNegative, Positive, Section

Rows = Annotated[int, Field(ge=2, le=65_536)]
Latent = Annotated[int, Field(ge=1, le=4096)]
Width = Annotated[int, Field(ge=4, le=4096)]
Dropout = Annotated[float, Field(ge=0, lt=1)]


class GanSettings(Section):
    """The networks and losses of a GAN. With every feedback weight at zero it is a plain one."""

    steps: int = Field(default=1500, ge=1)  # updates of the generator
    batch: Rows = 256  # rows in each, drawn with replacement
    latent: Latent = 32  # the size of the generator's noise
    width: Width = 96  # units in a hidden layer
    rate: Positive = 4e-3  # Adam's first learning rate
    generator_rate: Positive = 0.25  # the generator's share of it
    loss: Literal["minimax", "wasserstein"] = "minimax"
    critic_steps: int = Field(default=1, ge=1)  # updates of the discriminator in a step
    mean: NonNegative = 0.0  # the weight of feedback on the features' means
    variance: NonNegative = 0.0  # on their deviations
    correlation: NonNegative = 0.0  # on their correlations
    smoothing: float = Field(default=0.1, ge=0, lt=0.5)  # taken off the real label
    clip: Positive = 0.5  # the largest norm of a gradient
    dropout: Dropout = 0.0  # in the discriminator
    device: str | None = None  # by default a GPU if there is one

    def without_feedback(self) -> Self:
        return self.model_copy(update={"mean": 0.0, "variance": 0.0, "correlation": 0.0})
