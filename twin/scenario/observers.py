"""The diagnosers that watch a run, as data; the layers above resolve their names."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from .fields import Name, Positive, Section, Share, described


class Watching(Section):
    """How a diagnoser watches, whether a scenario or a program names it."""

    name: Name | None = described("Its name in verdicts; by default the model's.", None)
    sensor: Name | None = described(
        "The sensor it reads; needed if several have the model's channels.", None
    )
    interval_s: Positive | None = described(
        "Time between looks; by default the model's, or 0.01.", None, ge=1e-4, le=60
    )
    confirm: Annotated[int, Field(ge=1, le=1000)] | None = described(
        "Looks in a row that must agree on a change; by default the model's, or 2.", None
    )
    confidence_pu: Share = described("The least probability that counts towards a change.", 0.8)
    gain_tolerance_pu: Share = described(
        "How far the current sensors may read high or low; sets of places widen to allow for it.",
        0.0,
        le=0.5,
    )
    probe: bool = described(
        "When left with a set of inverters, nudge each one's power to find the faulted one.", False
    )
    probe_pu: Positive = described(
        "A nudge, up and down, as a share of the rating.", 0.043, le=0.05
    )
    cross_check: bool = described(
        "Flag an attack when a sensor contradicts its own waves, and mend the forged samples.", True
    )


class ObserverSettings(Watching):
    """A diagnoser that slides over received signals."""

    model: str = described("A shipped model's name, or a model file beside this one.", min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"model": value} if isinstance(value, str) else value

    def beside(self, folder: Path) -> Self:
        """Return this with its file's whole path, which holds wherever the run is observed."""
        path = folder / self.model
        is_file = bool(path.suffix) or path.is_file()
        return self.model_copy(update={"model": str(path.resolve())}) if is_file else self
