"""Which consumers are no impedance in the time domain, and their ZIP shares."""

from collections.abc import Sequence

import numpy as np

from ...core.arrays import Array
from ...network.consumers import SCALED_TOGETHER, voltage_dependent_loads
from ...network.network import Network
from ...network.references import resolve
from ...network.rows import Element
from ...scenario.changes import LoadChange, Zip
from ..base.assembly import Build

_CONSTANT_POWER = Zip()


def laws_of(changes: Sequence[LoadChange], network: Network) -> dict[Element, Zip | None]:
    """Return the shares of each such consumer, or None where they are those of its own row."""
    laws: dict[Element, Zip | None] = dict.fromkeys(voltage_dependent_loads(network))
    for change in (x for x in changes if x.constant_power or x.zip is not None):
        kinds = SCALED_TOGETHER if change.constant_power else ("load", "asymmetric_load")
        named = resolve(network, change)
        for element in [named] if named else (row.element for row in network.rows(*kinds)):
            law = _CONSTANT_POWER if change.constant_power else change.zip
            if law is False:
                laws.pop(element, None)
            else:
                laws[element] = None if law is True else law
    return laws


def fill_laws(shares: Array, build: Build, parts: Array) -> None:
    """Write the followers' shares of constant current and impedance, over (lane, follower, 2).

    A share of P is the real part, and one of Q the imaginary. `parts` is what each follower draws
    at the start, over (lane, follower, power of v, limb).
    """
    followers = (consumer.element for consumer in build.circuit.consumers if consumer.is_follower)
    rows = {element: row for row, element in enumerate(followers)}
    for lane, scenario in enumerate(build.scenarios):
        for element, law in laws_of(scenario.loads, build.first.network).items():
            if (row := rows.get(element)) is None:
                continue
            if law is None:
                power = parts[lane, row].sum(axis=-1)[:, None].view(float)
                whole = power.sum(axis=0)
                shares[lane, row] = (power[1:] / np.where(whole, whole, 1)).view(complex)[:, 0]
            else:
                shares[lane, row] = np.array([law.current_pu, law.impedance_pu]) * (1 + 1j)
