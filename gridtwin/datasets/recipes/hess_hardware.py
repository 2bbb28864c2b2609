"""A stand-in for a hardware rig: a plant that differs from the one a model was trained on."""

import math
from functools import lru_cache

import numpy as np

from ...twin.components.inverter.dc_sides import BUS_ENERGY_S
from ...twin.components.inverter.settings import Inverter
from ...twin.components.inverter.sizing import FILTER_PU
from ...twin.network.network import Network
from ...twin.scenario.distributions import stream_key
from ...twin.simulation.binding import ScenarioInstance
from ..recipe import CaseTemplate, Rng, Tree

_ERROR = 0.1
_BITS = 12
_DELAYS_S = (0.5e-3, 2e-3)
_CONTROL_KEYS = ("inertia_s", "droop_pu", "q_droop_pu", "virtual_r_pu", "virtual_x_pu")


class HardwareTemplate(CaseTemplate):
    """Bridges switch, sensors are late and have 12 bits, and parameters are off by up to 10%."""

    def bound(self, tree: Tree, seed: int) -> ScenarioInstance:
        nominal = super().bound(tree, seed)
        rng = np.random.default_rng(stream_key(seed, "hardware"))
        units = zip(tree["inverters"], nominal.scenario.inverters, strict=True)
        changes = {
            "inverters": [given | _astray(unit, nominal.network, rng) for given, unit in units],
            "sensors": [
                sensor | {"bits": _BITS, "delay_s": rng.uniform(*_DELAYS_S)}
                for sensor in tree["sensors"]
            ],
        }
        # Runs share lanes only if they share a network, so its errors are the range's corners.
        corner = rng.choice([1 - _ERROR, 1 + _ERROR], 3)
        network = _scaled(nominal.network, *corner)
        return super().bound(tree | changes, seed)._replace(network=network)


def _astray(unit: Inverter, network: Network, rng: Rng) -> Tree:
    def off(value: float) -> float:
        return value * rng.uniform(1 - _ERROR, 1 + _ERROR)

    line_v = 1e3 * network.find("bus", unit.bus).number("vn_kv")
    ohm, omega = line_v**2 / unit.rating_va, math.tau * network.f_hz
    bases = {"l_h": ohm / omega, "r_ohm": ohm, "c_f": 1 / ohm / omega}
    parts = {key: off(getattr(unit.filter, key) or FILTER_PU[key] * x) for key, x in bases.items()}
    changes: Tree = {key: off(getattr(unit, key)) for key in _CONTROL_KEYS}
    if unit.dc:
        usual_f = 2 * BUS_ENERGY_S * unit.rating_va / (unit.dc_v or 2 * line_v) ** 2
        capacitor = {"capacitor_f": off(unit.dc.capacitor_f or usual_f)}
        changes["dc"] = unit.dc.model_dump(exclude_unset=True) | capacitor
    return changes | {"bridge": "switching", "filter": parts}


@lru_cache(maxsize=8)
def _scaled(network: Network, line_r: float, line_x: float, transformer: float) -> Network:
    factors = {
        "line": dict.fromkeys(("r_ohm_per_km", "r0_ohm_per_km"), line_r)
        | dict.fromkeys(("x_ohm_per_km", "x0_ohm_per_km"), line_x),
        "trafo": dict.fromkeys(("vk_percent", "vk0_percent"), transformer),
    }
    return network.changed(
        {
            row.element: {key: row.number(key) * x for key, x in columns.items() if row.get(key)}
            for kind, columns in factors.items()
            for row in network.rows(kind)
        }
    )
