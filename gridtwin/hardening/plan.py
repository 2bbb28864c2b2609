"""Every setting of a hardening run."""

from ..agents.training.settings import Training
from ..twin.scenario.fields import Positive, Section, described

ATTACKER = Training(steps=400_000, rollout=16, epochs=4, batch=512, gamma=0.99, learning_rate=8e-3)
LANES = 256
TASK = "Mask-v0"


class Plan(Section):
    """The settings of `harden`."""

    rounds: int = described("Times that the model is trained further.", 2, ge=1, le=100)
    steps: int = described("That each attacker trains for.", ATTACKER.steps, ge=1, le=10**9)
    epochs: int = described("Of PMR-AT in each round.", 10, ge=1, le=1000)
    learning_rate: Positive = described("As a share of the model's own.", 0.7, le=10)
    attacked_share: Positive = described("Attacked rows added for each other row.", 4.0, le=10)
    cases: int = described("Scenarios of the model's dataset to train on.", 2000, ge=1, le=10**6)
    streams: int = described("For the attackers, and for each lesson.", 4000, ge=1, le=10**6)
    episodes: int = described("Unseen ones, for each figure.", 2000, ge=1, le=10**6)
    regressions: int = described("Scenarios to write, at most.", 8, ge=0, le=100)


QUICK = {
    "rounds": 1,
    "steps": 160_000,
    "cases": 1000,
    "streams": 1500,
    "episodes": 500,
}
