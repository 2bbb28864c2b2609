"""How a guard's findings weigh two models' answers. Arrays may be numpy's or torch's."""

from typing import Any, NamedTuple

GUARD_CLASSES = ("healthy", "fault", "tampered and healthy", "tampered and fault")
TINY = 1e-30
_DOUBT_ODDS = 0.1  # of tampering, from which the fallback has half the say
# An attacker tries the forgery that looks most real, at every look, so one is taken to be this
# many times as likely as in training. A flag already warns the operator.
_CAUTION, _CAUTION_UNDER_A_FLAG = 6.0, 2.0


class Suspicion(NamedTuple):
    """What a guard makes of some windows."""

    say: Any  # the fallback's: none, half, or all under a flag
    odds: Any  # of tampering, over those at which the flag rises
    belief: Any  # the probability that a fault in the window is no forgery


def tampering_odds(proba: Any) -> Any:
    """Return the odds that rows were tampered with, from their GUARD_CLASSES' probabilities."""
    return (proba[:, 2] + proba[:, 3]) / (proba[:, 0] + proba[:, 1] + TINY)


def suspicion_of(proba: Any, flag_odds: float, is_attacked: Any = False) -> Suspicion:
    odds = tampering_odds(proba)
    flagged = ((odds > flag_odds) * 1.0 + is_attacked).clip(0, 1)
    say = flagged + (1 - flagged) * (odds > _DOUBT_ODDS) / 2
    caution = flagged * _CAUTION_UNDER_A_FLAG + (1 - flagged) * (odds > _DOUBT_ODDS) * _CAUTION
    real = proba[:, 1] + proba[:, 3] + TINY
    return Suspicion(say, odds / flag_odds, real / (real + caution * proba[:, 2]))


def weighed(usual: Any, fallback: Any, suspicion: Suspicion) -> Any:
    """Return the probabilities of classes, of which the first is healthy.

    With no flag, a fault that either model sees is never talked down below even odds. The state is
    then unknown, where "healthy" might deceive.
    """
    say, belief = suspicion.say[:, None], suspicion.belief[:, None]
    mixed = (1 - say) * usual + say * fallback
    is_fault = mixed * 0 + 1
    is_fault[:, 0] = 0
    seen = (mixed * is_fault).sum(1)[:, None] + TINY
    least = ((say > 0) & (say < 1) & (seen > 0.25)) * 0.5
    kept = least + (seen * belief - least).clip(0, 1)
    return is_fault * mixed * (kept / seen) + (1 - is_fault) * (1 - kept).clip(0, 1)
