"""Every setting of a hardening run."""

from ..envs.core.threat import Threat
from ..twin.scenario.fields import Positive, described

TASK = "Mask-v0"


class Plan(Threat):
    """The settings of `harden`, which include those of the threat model."""

    rounds: int = described("Times that the model is taught the attacks so far.", 4, ge=1, le=100)
    steps: int = described("That each search for an attack plays.", 80_000, ge=1, le=10**9)
    epochs: int = described("Of training in each round.", 5, ge=1, le=1000)
    learning_rate: Positive = described("As a share of the model's own.", 1.0, le=10)
    attacked_share: Positive = described("Attacked rows added for each honest one.", 4.0, le=10)
    cases: int = described("Streams to learn from, and honest rows an epoch.", 5500, ge=2, le=10**6)
    streams: int = described("That the attacks are searched on.", 1500, ge=2, le=10**6)
    episodes: int = described("Unseen ones, for each figure.", 1000, ge=1, le=10**6)
    regressions: int = described("Scenarios to write, at most.", 8, ge=0, le=100)

    @property
    def threat(self) -> Threat:
        return Threat(**{key: getattr(self, key) for key in Threat.model_fields})


QUICK = {"rounds": 2, "steps": 30_000, "epochs": 4, "cases": 1500, "streams": 500, "episodes": 500}
