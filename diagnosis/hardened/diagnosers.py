"""A hardened model, and the guard that tells it how far to believe a window."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from pydantic import Field

from ...twin.core.errors import InputError
from ...twin.core.progress import Progress
from ...twin.scenario.fields import Positive
from ..core.diagnoser import Diagnoser, Scores
from ..data.spec import Floats32
from ..neural import TorchDiagnoser, TorchSettings
from .weighing import GUARD_CLASSES, TINY, Examination, Suspicion, weighed

if TYPE_CHECKING:
    from torch import nn

    from ..data.dataset import Dataset

_PARTS, _ODDS = ("usual", "guard", "fallback"), ("flag_odds", "framing_odds")
_FRAMING_ODDS = 3.0


class Guard(TorchDiagnoser):
    """A small network on what linear prediction leaves unexplained, where a forgery shows."""

    name = "guard"
    is_traceable = True

    class Settings(TorchSettings):
        """What `--set` can change in this method."""

        width: int = Field(16, ge=1, le=1024)
        optimiser: Literal["adamw", "muon"] = "muon"
        epochs: int = Field(4, ge=1)
        batch_size: int = Field(128, ge=1)
        learning_rate: Positive = 0.015

    def build(self) -> "nn.Module":
        from .modules import Residuals

        return Residuals(self.spec, self.settings.width)

    def prepare(self, train: "Dataset") -> None:
        module: Any = self.module
        module.adapt(train.x[~train.is_attacked])


class Hardened(Diagnoser):
    """The model as it was, a copy that was taught attacks, and a guard that weighs the two.

    Above `flag_odds` of tampering, by the guard, an observer raises its attack flag. So it does
    above `framing_odds` that a fault which the usual model names is forged.
    """

    name = "hardened"
    usual: Diagnoser
    guard: Diagnoser
    fallback: Diagnoser
    flag_odds: float
    framing_odds: float

    @classmethod
    def of(cls, usual: Diagnoser, guard: Diagnoser, fallback: Diagnoser, flag_odds: float) -> Self:
        model = cls(usual.spec)
        odds = {"flag_odds": flag_odds, "framing_odds": _FRAMING_ODDS}
        model.restore({"usual": usual, "guard": guard, "fallback": fallback} | odds)
        model.source, model.least_share = usual.source, usual.least_share or fallback.least_share
        # The first ranges are for honest windows, and the second for attacked ones.
        model.novelty = {
            name: np.stack([own[0], fallback.novelty[name][1]])
            for name, own in usual.novelty.items()
        }
        return model

    @property
    def knows_attacks(self) -> bool:
        return True

    def learn(self, train: "Dataset", validation: "Dataset", seed: int, progress: Progress) -> None:
        raise InputError("a hardened model is made from a trained one, by `gridtwin harden`")

    def examine(self, x: Floats32) -> Examination:
        """Return what the guard and the usual model make of windows."""
        found = self.guard.predict_proba(x), self.usual.predict_proba(x)
        return Examination(*found, self.flag_odds, self.framing_odds)

    def weighed_proba(self, x: Floats32, suspicion: Suspicion) -> Scores:
        """The fallback sees only the windows in which it has a say."""
        usual = self.usual.predict_proba(x) if suspicion.usual is None else suspicion.usual
        fallback, rows = np.zeros_like(usual), suspicion.say.nonzero()[0]
        fallback[rows] = self.fallback.predict_proba(x[rows])
        both: Scores = weighed(usual, fallback, suspicion)
        return both

    def logits(self, x: Floats32) -> Scores:
        found = self.examine(x)
        return np.asarray(np.log(self.weighed_proba(x, found.suspicion(found.alarm > 1)) + TINY))

    def as_module(self) -> "nn.Module":
        from .modules import Weighed

        return Weighed(self.usual, self.guard, self.fallback, (self.flag_odds, self.framing_odds))

    def state(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in (*_PARTS, *_ODDS)}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.usual, self.guard, self.fallback = (state[name] for name in _PARTS)
        self.flag_odds, self.framing_odds = (float(state[name]) for name in _ODDS)
        self.spec.model_copy(update={"classes": GUARD_CLASSES}).check_fit(self.guard.spec)
        for part in (self.usual, self.fallback):
            self.spec.check_fit(part.spec)
