"""What the power flow cannot know by itself about the state at t = 0."""

from dataclasses import dataclass

import numpy as np

from ..core.arrays import Array


@dataclass(frozen=True)
class Start:
    """Arrays over lanes. `settling` finds them by building the rig until they stop changing."""

    is_islanded: Array  # as the central controller knows it
    p_extra: Array  # the controller's integrators, in pu
    q_extra: Array
    withheld_pu: Array  # by inverter: the part of its set-point that its DC side cannot meet
    boundary_shift: Array  # a factor on the voltage that the whole network's own flow gives there

    @classmethod
    def plain(cls, lanes: int, inverters: int) -> "Start":
        zeros = np.zeros(lanes)
        return cls(zeros > 0, zeros, zeros, np.zeros((lanes, inverters)), zeros + 1 + 0j)
