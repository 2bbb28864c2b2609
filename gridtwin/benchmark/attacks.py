"""The benchmark's cases with no shift, under the strongest attack on the model's sensors."""

from collections.abc import Mapping
from typing import Any

from ..diagnosis.data.spec import Source
from ..diagnosis.online.observer import Observer
from ..envs.core.threat import Threat
from ..hardening.judging import Judgement, judge_afresh
from ..hardening.streams import StreamRecipe
from ..twin.core.progress import Progress, quiet
from ..twin.parallel.pool import Workers
from ..twin.scenario.settings import checked_settings
from .cases import cases_for


def under_attack(
    model: Any,
    source: Source,
    runs: int,
    sensor: str | None,
    threat: Mapping[str, Any],
    workers: Workers | None = None,
    progress: Progress = quiet,
) -> Judgement:
    """Search for attacks, and return how they fare in that many unseen runs."""
    checked = checked_settings(Threat, threat, "the threat")
    observer = Observer(model, sensor=sensor)
    cases = cases_for(source, observer, "none")
    recipe = StreamRecipe(cases, cases.sensors, sensor)
    return judge_afresh(observer, recipe, checked, runs, source.seed, workers, progress)[0]
