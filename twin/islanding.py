"""Anti-islanding of sgens and storage: which of them no forming source reaches any more."""

import numpy as np

from .devices.sources import ISLAND_DETECTION_S
from .setup.rig import CompiledModel


def note_islands(rig: CompiledModel, lane: int, now_s: float) -> list[str]:
    """Tell each generating follower whether it is islanded, and describe those that newly are."""
    memory, followers = rig.memory, [c for c in rig.circuit.consumers if c.is_follower]
    if not any(consumer.can_generate for consumer in followers):
        return []
    formed = rig.formed_nodes(lane)
    is_islanded = np.array([c.can_generate and c.node not in formed for c in followers])
    is_new = is_islanded & (memory.get(lane, "followers", slice(None), "is_islanded") == 0)
    is_new &= memory.get(lane, "followers", slice(None), "level") > 0.1
    memory.put(lane, "followers", slice(None), is_islanded=is_islanded)
    # One that its own breaker has cut off leaves no island behind.
    labels = [c.label for c, new in zip(followers, is_new, strict=True) if new]
    labels = [c.label for c in followers if c.label in labels and c.bus_node not in formed]
    if not labels:
        return []
    whom = labels[0] + f" and {len(labels) - 1} more" * (len(labels) > 1)
    return [
        f"{whom} lost the last grid-forming source at {now_s:g} s. Anti-islanding stops such "
        f"units after {ISLAND_DETECTION_S:g} s, until a source returns."
    ]
