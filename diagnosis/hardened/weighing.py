"""How a guard's findings weigh two models' answers. Arrays may be numpy's or torch's."""

from typing import Any, NamedTuple

GUARD_CLASSES = ("healthy", "fault", "tampered and healthy", "tampered and fault")
TINY = 1e-30
_DOUBT_ODDS = 0.1  # of tampering, from which the fallback has half the say
# An attacker tries the forgery that looks most real, at every look, so one is taken to be this
# many times as likely as in training. A flag already warns the operator.
_CAUTION, _CAUTION_UNDER_A_FLAG = 4.0, 1.0


class Suspicion(NamedTuple):
    """What a guard makes of some windows."""

    say: Any  # the fallback's: none, half, or all under a flag
    belief: Any  # the probability that a fault in the window is no forgery
    usual: Any  # that model's probabilities, if they are known already


def tampering_odds(guard: Any) -> Any:
    """Return the odds that rows were tampered with, from their GUARD_CLASSES' probabilities."""
    return (guard[:, 2] + guard[:, 3]) / (guard[:, 0] + guard[:, 1] + TINY)


class Examination(NamedTuple):
    """The guard's and the usual model's probabilities for some windows."""

    guard: Any
    usual: Any
    flag_odds: float
    framing_odds: float  # that a fault which the usual model names is forged, for the flag

    @property
    def odds(self) -> Any:
        return tampering_odds(self.guard)

    @property
    def alarm(self) -> Any:
        """The odds of an attack, over those at which the flag rises.

        Less will do if the usual model names a fault, which it seldom does in a healthy plant.
        """
        guard, is_named = self.guard, self.usual[:, 0] < 0.5
        framed = guard[:, 2] / (guard[:, 0] + guard[:, 1] + guard[:, 3] + TINY)
        return self.odds / self.flag_odds + is_named * framed / self.framing_odds

    def suspicion(self, is_flagged: Any) -> Suspicion:
        flagged = is_flagged * 1.0
        doubted = (1 - flagged) * (self.odds > _DOUBT_ODDS)
        caution = flagged * _CAUTION_UNDER_A_FLAG + doubted * _CAUTION
        real = self.guard[:, 1] + self.guard[:, 3] + TINY
        belief = real / (real + caution * self.guard[:, 2])
        return Suspicion(flagged + doubted / 2, belief, self.usual)


def weighed(usual: Any, fallback: Any, suspicion: Suspicion) -> Any:
    """Return the probabilities of classes, of which the first is healthy.

    With no flag, a fault that either model sees is never talked down below even odds. The state is
    then unknown, where "healthy" might deceive.
    """
    say, belief = suspicion.say[:, None], suspicion.belief[:, None]
    mixed = (1 - say) * usual + say * fallback
    is_fault = ((mixed * 0 + 1).cumsum(1) - 1).clip(0, 1)  # since a graph cannot assign to a column
    seen = (mixed * is_fault).sum(1)[:, None] + TINY
    least = ((say > 0) & (say < 1) & (seen > 0.25)) * 0.5
    kept = least + (seen * belief - least).clip(0, 1)
    return is_fault * mixed * (kept / seen) + (1 - is_fault) * (1 - kept).clip(0, 1)
