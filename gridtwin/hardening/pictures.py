"""An episode that an attacker won, for the report's waveform viewer."""

from itertools import groupby

import numpy as np

from ..agents.search.masking import MaskingResult
from ..diagnosis.data.classes import HEALTHY
from ..diagnosis.online.verdict import STATES
from ..envs.tasks.masking.game import FALSE_ALARM, OUTCOMES
from ..envs.tasks.masking.streams import LEAD_S, STEP_S, Streams
from ..report.panels import channel_panels, span, view
from ..report.tracks import Json, Series, Track, pack

_PICTURED_SIGNALS = 4


def caption(streams: Streams, played: MaskingResult, number: int) -> str:
    """An episode ends at a false alarm, so its fault may never have begun."""
    label, said = str(streams.labels[number]), played.verdicts[number][-1]
    if (outcome := played.outcomes[number]) == FALSE_ALARM:
        return f"a false alarm. The verdict is {said}, raised while the plant was healthy"
    return f"{OUTCOMES[outcome]}. The plant is {label}, and the verdict {said}"


def picture(streams: Streams, played: MaskingResult, number: int, signals: list[str]) -> Json:
    """Draw the signals that were changed most, as sent and as received, below the verdicts."""
    end_s, label = float(played.ends_s[number]), str(streams.labels[number])
    end, onset_s = int(end_s * streams.rate_hz) + 1, float(streams.onset_s[number])
    sent, received = streams.x[number, :end], played.received[number, :end]
    changed = (sent != received).sum(axis=0)
    most = sorted(signals, key=lambda x: -changed[streams.columns[x]])[:_PICTURED_SIGNALS]
    columns = {signal: streams.columns[signal] for signal in signals if signal in most}
    series = {x: Series(*np.array([received[:, k], sent[:, k]], float)) for x, k in columns.items()}
    looks = [
        (min(LEAD_S + STEP_S * k, end_s), said) for k, said in enumerate(played.verdicts[number], 1)
    ]
    firsts = [next(alike) for _, alike in groupby(looks, lambda look: look[1])]
    ends_s = [*(t_s for t_s, _ in firsts[1:]), None]
    verdicts = [
        span(t_s, until_s, said if said in STATES else "fault", said)
        for (t_s, said), until_s in zip(firsts, ends_s, strict=True)
    ]
    has_begun = label != HEALTHY and onset_s < end_s
    return {
        "tracks": pack([Track(0.0, streams.rate_hz, series)]),
        "views": [view("Waveforms", channel_panels(list(series)))],
        "from_s": 0,
        "until_s": 1.15 * end_s,  # room for the last verdict
        "cycle_s": 1 / streams.meters[0].f_hz,
        "bands": [{"name": "Verdict", "spans": verdicts}],
        "spans": [span(onset_s, None, "fault", f"{label} begins")] * has_begun,
    }
