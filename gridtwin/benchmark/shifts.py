"""The benchmark's shifts. Changing one, or how its cases are drawn, makes a new VERSION."""

from collections.abc import Callable
from typing import NamedTuple

from ..datasets.recipe import Tree
from ..datasets.world.settings import World

VERSION = 1


class Shift(NamedTuple):
    """One way in which the plant differs, in every run and at its full size."""

    world: World | None = None
    edit: Callable[[Tree], None] | None = None
    is_trained: bool = True  # whether a recipe's world has it
    stated_gain_pu: float = 0.0  # what the observer is told


def _weak_grid(tree: Tree) -> None:
    tree["grids"] = [*(tree.get("grids") or []), {"impedance_scale": 2.5}]


def _constant_power(tree: Tree) -> None:
    tree["loads"] = [*(tree.get("loads") or []), {"scale": 1, "constant_power": True}]


def _coarse_sensors(tree: Tree) -> None:
    tree["sensors"] = [sensor | {"bits": 8} for sensor in tree["sensors"]]


def _retuned(tree: Tree) -> None:
    tuning = {"inertia_s": 3.0, "droop_pu": 0.03, "q_droop_pu": 0.03}
    tree["inverters"] = [
        unit | tuning if str(unit.get("control", "vsg")).lower() == "vsg" else unit
        for unit in tree.get("inverters") or []
    ]


_EQUIPMENT = {"motor_pu": 0.08, "transformer_pu": 0.08, "capacitor_pu": 0.1, "rectifier_pu": 0.1}
SHIFTS = {
    "none": Shift(),
    "single_phase_load": Shift(World.only(single_phase_pu=0.05)),
    "unbalance": Shift(World.only(unbalance_pu=0.02)),
    "harmonics": Shift(World.only(thd_pu=0.05)),
    "frequency": Shift(World.only(frequency_hz=0.5)),
    "gain": Shift(World.only(gain_pu=0.03, voltage_gain_pu=0.03)),
    "noise": Shift(World.only(noise_pu=0.01)),
    "charging": Shift(World.only(charging_pu=0.8)),
    "tolerances": Shift(World.only(line_pu=0.05, filter_pu=0.05)),
    "other_bridge": Shift(World.only(switching_pu=1)),
    "equipment": Shift(World.only(**_EQUIPMENT)),
    "stated_gain": Shift(World.only(gain_pu=0.2), is_trained=False, stated_gain_pu=0.2),
    "weak_grid": Shift(edit=_weak_grid, is_trained=False),
    "constant_power": Shift(edit=_constant_power, is_trained=False),
    "coarse_sensors": Shift(edit=_coarse_sensors, is_trained=False),
    "retuned": Shift(edit=_retuned, is_trained=False),
    "other_lines": Shift(World.only(line_pu=0.25), is_trained=False),
}
