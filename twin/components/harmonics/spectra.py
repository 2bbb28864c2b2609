"""What a scenario's entries say of each grid's and each load's spectrum."""

import math
from collections.abc import Sequence

import numpy as np

from ...core.arrays import Array
from ...core.errors import Place, ScenarioError
from ...network.modes import PEAK_PER_RMS
from ...network.network import Network
from ...network.references import resolve
from ...network.rows import Element
from ...scenario.changes import Harmonic
from ...scenario.schema import BaseScenario

# By order, the phasors of phases a, b and c for a fundamental space vector of 1.
Spectrum = dict[int, Array]

_LEAST_STEPS_A_PERIOD = 8


def _wave(size_pu: float, angle_deg: float, sequence: int) -> Array:
    angles = math.radians(angle_deg) - sequence * math.tau / 3 * np.arange(3)
    return np.asarray(PEAK_PER_RMS * size_pu * np.exp(1j * angles))


def grid_spectrum(scenario: BaseScenario, network: Network, element: Element) -> Spectrum:
    """Return a grid's waves, with its unbalance as order 1. Later entries win."""
    spectrum: Spectrum = {}
    for grid in scenario.grids:
        if element.kind == "ext_grid" and resolve(network, grid) in (None, element):
            spectrum |= {x.order: _wave(x.v_pu, x.angle_deg, x.order) for x in grid.harmonics}
            if grid.unbalance_pu is not None:
                spectrum[1] = _wave(grid.unbalance_pu, grid.unbalance_angle_deg, -1)
    return spectrum


def _lacks_a_phase(network: Network, element: Element) -> bool:
    own = network[element].phase_data if network.is_per_phase else None
    return own is not None and len(own.limbs) < 3


def load_spectrum(scenario: BaseScenario, network: Network, element: Element) -> Spectrum:
    """Return a load's waves. Later entries win."""
    return {
        x.order: _wave(x.i_pu, x.angle_deg, x.order)
        for load in scenario.loads
        if load.harmonics and element.kind == "load" and resolve(network, load) in (None, element)
        for x in load.harmonics
    }


def check_spectra(scenario: BaseScenario, network: Network) -> None:
    for k, load in enumerate(scenario.loads):
        _check_step(load.harmonics, scenario, network, ("loads", k))
        if load.harmonics:
            named = resolve(network, load, ("loads", k))
            for row in [network[named]] if named else network.rows("load"):
                if _lacks_a_phase(network, row.element):
                    cause = f"are balanced waves, but {row} has fewer than three phases"
                    raise ScenarioError(("loads", k, "harmonics"), cause)
    for k, grid in enumerate(scenario.grids):
        _check_step(grid.harmonics, scenario, network, ("grids", k))
        named = resolve(network, grid, ("grids", k))
        for row in [network[named]] if named else network.rows("ext_grid"):
            if grid.is_distorted and row.get("is_played"):
                cause = f"{row} follows a recording, so it takes no harmonics or unbalance"
                raise ScenarioError(("grids", k), cause)


def _check_step(
    harmonics: Sequence[Harmonic], scenario: BaseScenario, network: Network, place: Place
) -> None:
    for k, harmonic in enumerate(harmonics):
        longest_s = 1 / (_LEAST_STEPS_A_PERIOD * harmonic.order * network.f_hz)
        if scenario.solver_step_s > longest_s * (1 + 1e-9):
            cause = f"is {harmonic.order}, which needs a step_s of at most {longest_s:.3g}"
            raise ScenarioError((*place, "harmonics", k, "order"), cause)
