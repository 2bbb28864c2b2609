"""What a scenario says to the environments, and what an exported episode adds to it."""

from typing import Annotated

from .fields import Name, NonNegative, Number, OneOrMore, Positive, Section, described


class TaskSettings(Section):
    """Each is also an argument of the environments, and the argument wins."""

    interval_s: Positive | None = described(
        "Simulated time of one step, rounded to the solver's steps.", None
    )
    observations: Annotated[list[str], OneOrMore] | None = described(
        "The entries to observe, as names or patterns such as inv*.p_w.", None, min_length=1
    )
    history_s: NonNegative | None = described(
        "Observe each signal's samples over this time, not only the newest.", None, le=10
    )
    weights: dict[str, NonNegative] = described("Weights of reward terms, by name.", {})
    verdicts: bool = described("Add the observers' verdicts to the observation.", False)
    sensor: Name | None = described("Control: the sensor at the grid connection.", None)
    target_w: Number | None = described("Control: a fixed target for that sensor's p_w.", None)
    inertia: bool = described("Control: also act on virtual inertia and damping.", False)
    links: Annotated[list[Name], OneOrMore] | None = described(
        "Attack and Defend: the sensors whose links are in play.", None, min_length=1
    )
    owned: int | None = described(
        "Attack-v1: the most links that it can own; by default all but one.", None, ge=1
    )
    size_pu: Positive = described(
        "Attack: the largest offset, over full scale; in Attack-v1 0.2 by default.", 0.05, le=1
    )
    budget_pu: Positive = described(
        "Attack-v0: the most that the links' sizes may average, over size_pu.", 0.5, le=1
    )
    watermark_pu: Positive = described("Defend-v1: a watermark, over the rating.", 0.01, le=0.2)
    probe_pu: Positive = described("Defend-v1: a probe, over the rating.", 0.03, le=0.2)
    shadow: bool = described("Defend: see a shadow twin's scores, and use its values.", False)
    shadow_error_pu: NonNegative = described("Defend: how wrong its parameters are.", 0.05, lt=1)


class Episode(Section):
    """Repeats agents' set-points, offsets and substitutes. An environment's `export` writes it."""

    file: str = described("A Parquet file beside this one, with a row for each step.")
    interval_s: Positive = described("The time from one row to the next.")
