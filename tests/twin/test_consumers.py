"""Stepping capacitors, and unbalanced loads without an earth."""

import numpy as np
import pandapower as pp
import pytest
from helpers import phases, two_buses, with_inverter
from numpy.testing import assert_allclose

import gridtwin


def bank_voltages(events, banks, is_balanced=True, loss_mw=0.0):
    """Return the bus's voltages in pu. `banks` holds each one's Mvar, and whether it is on."""
    net = two_buses(scr=20, rx=0.05, km=0.001)
    for q_mvar, is_on in banks:
        pp.create_shunt(net, 1, -q_mvar, loss_mw * q_mvar, in_service=is_on)
    if not is_balanced:
        pp.create_asymmetric_load(net, 1, p_a_mw=1e-3)
    scenario = {"network": net, "duration_s": 0.05, "step_s": 1e-5}
    scenario["sensors"] = [{"name": "s", "bus": 1, "rate_hz": 1e5}]
    scenario["events"] = [{"at_s": 0.02} | event for event in events]
    return phases(gridtwin.simulate(scenario), "s") / (400 * np.sqrt(2 / 3))


@pytest.mark.parametrize("options", [{}, {"is_balanced": False}, {"loss_mw": 0.02}])
def test_a_capacitor_that_a_load_step_connects_rings_as_through_a_breaker(options):
    stepped, closed = (
        bank_voltages([event | {"shunt": 0}], [(0.05, False)], **options)
        for event in ({"type": "load_step"}, {"type": "breaker", "state": "closed"})
    )
    assert_allclose(stepped, closed, atol=0.005)
    assert 1.7 < np.abs(stepped).max() < 2.05  # an L-C circuit overshoots by the whole step


@pytest.mark.parametrize("options", [{}, {"is_balanced": False}, {"loss_mw": 0.02}])
def test_an_enlarged_capacitor_shares_its_charge(options):
    stepped = bank_voltages(
        [{"type": "load_step", "shunt": 0, "scale": 3}], [(0.02, True)], **options
    )
    closing = {"type": "breaker", "shunt": 1, "state": "closed"}
    closed = bank_voltages([closing], [(0.02, True), (0.04, False)], **options)
    assert_allclose(stepped, closed, atol=0.005)
    assert stepped[0, 2001] == pytest.approx(stepped[0, 2000] / 3, abs=0.05)


def test_a_capacitor_that_leaves_as_it_comes_makes_no_surge():
    steps = [{"type": "load_step", "shunt": 0, "scale": scale} for scale in (2, 1)]
    assert np.abs(bank_voltages(steps, [(0.02, True)])).max() < 2


OPEN = {"type": "breaker", "line": 0, "state": "open", "at_s": 0.02}


@pytest.mark.parametrize(
    ("events", "load", "unit", "when"),
    [
        ([OPEN | {"at_s": 0}], {}, {}, "0 s"),
        ([OPEN], {}, {}, "0.02 s"),
        ([], {}, {}, None),
        ([OPEN], {}, {"transformer": True}, None),
        ([OPEN], {"type": "delta"}, {}, None),
        ([OPEN], {"p_a_mw": 0.01}, {}, None),
    ],
)
def test_an_island_that_loses_its_earth_says_so(events, load, unit, when):
    net = two_buses()
    pp.create_asymmetric_load(net, 1, **{"p_a_mw": 0.013, "p_b_mw": 0.01, "p_c_mw": 0.01} | load)
    notes = gridtwin.simulate(with_inverter(net, events, 0.05, control="vsg", **unit)).notes
    found = [note for note in notes if "lost its earth" in note]
    assert len(found) == bool(when)
    assert all(f"asymmetric_load 0 has lost its earth at {when}" in note for note in found)


def test_an_unbalanced_island_cannot_start_without_an_earth():
    net = two_buses(has_grid=False)
    pp.create_asymmetric_load(net, 1, p_a_mw=0.04, p_b_mw=0.01, p_c_mw=0.01)
    with pytest.raises(gridtwin.InputError, match="earth"):
        gridtwin.simulate(with_inverter(net, control="vsg"))
