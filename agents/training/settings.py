"""Every setting of a training run."""

from typing import Annotated, Literal

from pydantic import Field

from ...twin.scenario.fields import AnyCase, NonNegative, Positive, Section, Share, described

Width = Annotated[int, Field(ge=1, le=4096)]


class Training(Section):
    """The settings of a training run. `train` has defaults of its own for each task."""

    algorithm: Annotated[Literal["ppo", "sac"], AnyCase] = described("ppo or sac.", "ppo")
    steps: int = described("Steps to train for, over all lanes.", 500_000, ge=1, le=10**12)
    layers: list[Width] = described("Widths of the hidden layers.", [64, 64], max_length=8)
    learning_rate: Positive = described("It falls to zero over the run.", 2e-3, le=1)
    gamma: Share = described("The discount of one step.", 0.98)
    batch: int = described("Steps in a gradient's batch.", 1024, ge=2, le=10**6)
    rollout: int = described("PPO: steps of each lane between updates.", 128, ge=2, le=10**4)
    epochs: int = described("PPO: passes over each rollout.", 4, ge=1, le=100)
    gae_lambda: Share = described("PPO: how far its advantages look ahead.", 0.95)
    entropy: NonNegative = described("PPO: the weight of its entropy bonus.", 0.0)
    log_std: float = described("PPO: the log of its first noise.", -1.5, ge=-10, le=2)
    imitation: int = described("PPO: steps with a teacher first.", 0, ge=0, le=10**6)
    lanes: int = described("Episodes that run side by side.", 64, ge=1, le=4096)
    focused: bool = described("The duel: act along a few directions, and observe less.", True)
    updates: int = described("SAC: gradient steps for each step of the lanes.", 1, ge=1, le=1000)
    memory: int = described("SAC: steps that it remembers.", 100_000, ge=1000, le=10**7)
    checkpoint_s: NonNegative = described("Seconds between checkpoints.", 30.0)


class SelfPlay(Section):
    """The settings with which the duel's two sides train against each other."""

    rounds: int = described("In each, both sides answer the other's past.", 14, ge=1, le=1000)
    search: int = described("Episodes that the attacker searches in a round.", 2000, ge=8, le=10**7)
    steps: int | None = described("If given, `search` follows from it.", None, ge=1, le=10**12)
    batches: int = described("Gradient steps of the defender in a round.", 3000, ge=1, le=10**7)
    episodes: int = described("Unseen episodes of the report.", 128, ge=1, le=10**6)
