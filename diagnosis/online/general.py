"""The shipped models that need no knowledge of a plant, on a file that suits them."""

from dataclasses import replace

from ...twin.core.errors import InputError
from ...twin.core.progress import Progress
from ...twin.core.signals import CHANNELS, PHASE_WAVES
from ...twin.io.record import Record
from .files import Diagnosis, diagnose_record
from .observer import Observer
from .verdict import STATES, UNKNOWN, Verdict

_NEEDS = {"short_circuits": PHASE_WAVES, "switches": CHANNELS[3:5]}


def diagnose_generally(
    record: Record, is_mapped: bool = False, progress: Progress | None = None
) -> list[Diagnosis]:
    """Run each general model that the channels allow. A short circuit excuses the switches."""
    able = [model for model, needs in _NEEDS.items() if all(map(record.has, needs))]
    able = able or [
        model for model in _NEEDS if len(record.listed) == len(Observer(model).channels)
    ]
    if not able:
        raise InputError(
            f"{record.path}: a general model needs the phase currents ia_a, ib_a and ic_a, and "
            "for short circuits va_v, vb_v and vc_v too; say which they are with --channels, as "
            f"ia_a=NAME, or give a --model. The file has {', '.join(record.signals):.300}"
        )
    found = [diagnose_record(record, Observer(model), is_mapped, progress) for model in able]
    if len(found) > 1:
        found[1] = found[1]._replace(changes=_excused(found[1].changes, found[0]))
    return found


def together(each: list[Diagnosis]) -> Diagnosis:
    """Return the first diagnosis of a file, with the verdicts, signals and notes of all."""
    return each[0]._replace(
        changes=sorted((x for one in each for x in one.changes), key=lambda x: x.t_s),
        signals={name: x for one in each for name, x in one.signals.items()},
        labels={name: x for one in each for name, x in one.labels.items()},
        notes=list(dict.fromkeys(note for one in each for note in one.notes)),
    )


def _excused(changes: list[Verdict], shorts: Diagnosis) -> list[Verdict]:
    """Withdraw a switch that was blamed while a short circuit was being named, or stood."""
    lead_s, kept = shorts.bank.windows[0].history_s, list[Verdict]()
    ends_s = [*(x.t_s for x in shorts.changes[1:]), float("inf")]
    spans = [(x.t_s, end) for x, end in zip(shorts.changes, ends_s, strict=True) if x.fault]
    for verdict in changes:
        if verdict.fault and any(start - lead_s < verdict.t_s < end for start, end in spans):
            doubt = {"fault": None, "confidence": 0.0, "alternatives": ()}
            reason = "a short circuit or a sag explains the currents"
            verdict = replace(verdict, state=STATES[UNKNOWN], reason=reason, **doubt)  # type: ignore[arg-type]
        if not kept or (verdict.name, verdict.under_attack) != (
            kept[-1].name,
            kept[-1].under_attack,
        ):
            kept.append(verdict)
    return kept
