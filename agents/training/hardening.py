"""From lessons to a hardened model: a guard, and a fallback that PMR-AT trains further."""

import math
from typing import Any

import numpy as np

from ...diagnosis.core.diagnoser import Diagnoser
from ...diagnosis.data.dataset import Dataset, concatenate
from ...diagnosis.fomads.attacks import ATTACKS, attacked
from ...diagnosis.fomads.continuing import pmr_at
from ...diagnosis.hardened.diagnosers import Guard, Hardened
from ...diagnosis.hardened.weighing import GUARD_CLASSES, tampering_odds
from ...diagnosis.training.loop import Trainer, seeded
from ...twin.core.progress import Progress, quiet, within
from .lessons import Lessons

_BATCH = 32  # of honest rows; the attacked ones come on top
_HONEST_A_ROW, _ATTACKED_A_ROW = 5, 10  # the guard's rows, for each of the fallback's honest ones
_TRIED_A_ROW = 5  # attacked windows, to find what a hardened model still fails at
_SCRIPTED_EVERY = 8  # honest rows, of which the guard also meets a copy under the paper's attacks
_MOST_VALUES = 100_000_000  # in the guard's rows
_FLAGGED = 0.001  # the share of honest windows in validation
_LEAST_FLAG_ODDS = 4.0
_GUARD_SHARE = 0.55  # of the time


def hardened(
    model: Any,
    lessons: Lessons,
    rows: int,
    share: float,
    seed: int,
    progress: Progress = quiet,
    **settings: Any,
) -> Hardened:
    """Teach a torch model the lessons, or a hardened one further.

    An epoch has `rows` honest windows, each with `share` attacked ones. Keywords are `pmr_at`'s.
    """
    rng, is_hardened = np.random.default_rng(seed), isinstance(model, Hardened)
    usual, fallback = (model.usual, model.fallback) if is_hardened else (model, model)
    most = _MOST_VALUES // math.prod(usual.spec.shape) // (_HONEST_A_ROW + _ATTACKED_A_ROW) + 1
    if is_hardened:
        lessons.dwell_on_mistakes(model, _TRIED_A_ROW * min(rows, most), rng)
    honest = lessons.windows(_HONEST_A_ROW * min(rows, most), rng, attacked=False)
    forged = lessons.windows(_ATTACKED_A_ROW * min(rows, most), rng)
    told = within(progress, 0, _GUARD_SHARE)
    epochs = settings.get("epochs", Guard.Settings.model_fields["epochs"].default)
    guard = _trained_guard(
        model.guard if is_hardened else None, usual, (honest, forged), epochs, seed, told
    )
    honest = honest[~honest.rows["young"].to_numpy()]
    checks = lessons.windows(2 * rows, rng, "validation", attacked=False)
    flag_odds = np.quantile(tampering_odds(guard.predict_proba(checks.x)), 1 - _FLAGGED)

    def source(offered: Dataset, rng: np.random.Generator) -> Dataset:
        return forged[rng.permutation(len(forged))[: math.ceil(share * rows)]]

    training = {"curriculum": 0, "source_share": share, "pgd_share": 0, "mild_share": 0}
    fallback = pmr_at(
        fallback, honest[rng.permutation(len(honest))[:rows]], [source], seed,
        within(progress, _GUARD_SHARE, 1), training=training, batch_size=_BATCH, **settings,
    )  # fmt: skip
    # What it has now been taught should no longer look unfamiliar to its observer.
    taught = concatenate([honest[:rows], forged[: 4 * rows]])
    fallback.calibrate(taught, lessons.windows(rows, rng, "validation"))
    return Hardened.of(usual, guard, fallback, max(flag_odds, _LEAST_FLAG_ODDS))


def _trained_guard(
    earlier: Diagnoser | None,
    usual: Diagnoser,
    rows: tuple[Dataset, Dataset],
    epochs: int,
    seed: int,
    progress: Progress,
) -> Guard:
    """An attack that neither shows plainly nor fools the usual model is as good as none."""
    honest, forged = rows
    rng, some = np.random.default_rng(seed), honest[::_SCRIPTED_EVERY]
    scripted = attacked(some, rng.choice(ATTACKS, len(some)), rng, roaming=0.5)
    is_framed = (forged.y == 0) & (usual.predict_proba(forged.x)[:, 0] < 0.5)
    is_forged = forged.rows["tampered"].to_numpy() | is_framed
    is_tampered = np.concatenate([honest.is_attacked, scripted.is_attacked, is_forged])
    data = concatenate([honest, scripted, forged])
    spec = data.spec.model_copy(update={"classes": GUARD_CLASSES})
    is_fault, is_young = data.y > 0, data.rows["young"].to_numpy(bool)
    is_fault[is_young] = usual.predict_proba(data.x[is_young])[:, 0] < 0.5  # or it may not show yet
    data = Dataset(data.x, 2 * is_tampered + is_fault, data.rows, spec)
    guard = Guard(spec, epochs=epochs)
    if earlier:
        guard.restore(earlier.state())
        with seeded(seed):
            Trainer(guard, data, data[:0]).run(progress)
    else:
        guard.learn(data, data[:0], seed, progress)
    return guard
