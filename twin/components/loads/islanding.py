"""Anti-islanding of sgens and storage: which of them no forming source reaches any more."""

from itertools import compress

import numpy as np

from ...core.errors import listed
from ...simd.memory import ALL
from ..base.run import Run
from .following import ISLAND_DETECTION_S, GridFollowingSource


def note_islands(run: Run) -> None:
    """Tell each generating follower whether it is islanded, and note those that newly are."""
    model, own = run.model, GridFollowingSource
    followers = [consumer for consumer in model.circuit.consumers if consumer.is_follower]
    if not any(consumer.can_generate for consumer in followers):
        return
    sources = (node for part in model.parts.values() for node in part.forming_nodes(run))
    formed = model.reached(run.lane, tuple(sources))
    is_islanded = np.array([c.can_generate and c.node not in formed for c in followers])
    is_new = is_islanded & (run.get(own.is_islanded, ALL) == 0) & (run.get(own.level, ALL) > 0.1)
    run.put({own.is_islanded: is_islanded}, ALL)
    # One that its own breaker has cut off leaves no island behind.
    if labels := [c.label for c in compress(followers, is_new) if c.bus_node not in formed]:
        whom = listed(labels, 1)
        run.note(
            f"{whom} lost the last grid-forming source at {run.time_s:g} s. Anti-islanding stops "
            f"such units after {ISLAND_DETECTION_S:g} s, until a source returns."
        )
