"""VSG-PI-HTGNN, the phasor network, and the hess_station recipe."""

import json
import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import gridtwin
from gridtwin.datasets.generation import plan, recipe_for, simulate_dataset
from gridtwin.datasets.recipes.hess_station import CLASSES, merged_accuracy
from gridtwin.diagnosis import load_model, train
from gridtwin.diagnosis.core.diagnoser import method_named
from gridtwin.diagnosis.htgnn import METHODS
from gridtwin.diagnosis.htgnn.blind_spots import are_blind
from gridtwin.diagnosis.htgnn.features import (
    BASIC_FEATURES,
    GLOBAL_FEATURES,
    VSG_FEATURES,
    PhysicalFeatures,
)
from gridtwin.diagnosis.htgnn.graph import HeterogeneousGraph
from gridtwin.diagnosis.htgnn.nodes import DC, FREQUENCY, P, Q
from gridtwin.diagnosis.htgnn.phasor_net import PhasorFeatures
from gridtwin.diagnosis.online.observing import observe
from gridtwin.twin.core.errors import InputError

SHIPPED = ["htgnn", "phasor_net"]
T_S = np.arange(-1000, 600) / 1e4  # since the onset


def simulated(cases, is_test=False, **settings):
    return simulate_dataset(plan("hess_station", cases=cases, settings=settings), is_test)


@pytest.fixture(scope="module")
def clean():
    return simulated(100, is_test=True, windows="paper", snr_db=None)


@pytest.fixture(scope="module")
def noisy():
    return simulated(100, windows="paper")


def three_phase(positive, negative=0, zero=0, angle=0):
    turns = np.exp(-2j * np.pi / 3 * np.arange(3))[:, None]
    phasors = positive * turns + (negative * turns.conj() + zero) * (T_S >= 0)
    return (phasors * np.exp(1j * (100 * np.pi * T_S + angle))).real


def window(spec, currents, voltages, dc=1.0, f=1.0, p=0.5, q=0.0):
    """Return one window in SI units from signals in per unit."""
    rows = np.array(np.broadcast_arrays(dc, *currents, *voltages, f, p, q))
    bases = [50 if name == "ac.f_hz" else spec.full_scale[name] for name in spec.channels]
    return torch.tensor(rows * np.array(bases)[:, None], dtype=torch.float32)[None]


def test_global_features_match_closed_forms(clean):
    after, ripple = T_S.clip(min=0), 0.1 * np.sin(200 * np.pi * T_S)
    # A rotor with H = 2 s and 5% droop, speeding up at 0.1 pu/s, gives up this much power.
    p = 0.9 - 2 * 2 * 0.1 * (T_S >= 0) - 0.003 / 0.05 * (T_S >= 0) + ripple
    currents, voltages = three_phase(0.95, negative=0.2), three_phase(1, zero=0.1j)
    x = window(clean.spec, currents, voltages, 1 - 0.2 * (T_S >= 0), 1 + 0.1 * after, p, -ripple)
    features = PhysicalFeatures(clean.spec, inertia_s=2, droop_pu=0.05)(x)
    assert features.shape == (1, 10, 18 + 8)
    expected = {
        "frequency_deviation": 0.003,
        "rocof": 0.1,
        "swing_residual": 0,
        "current_sum": 0,
        "voltage_sum": 0.3,
        "negative_sequence": 0.2,  # over 0.95 and the guard of 0.05
        "dc_deviation": -0.2,
        "pq_correlation": -1,
    }
    found = dict(zip(GLOBAL_FEATURES, features[0, 3, 18:].tolist(), strict=True))
    assert found == pytest.approx(expected, rel=5e-3, abs=2e-4)


def test_node_features_match_scipy(clean):
    p = 0.3 + np.random.default_rng(0).exponential(0.2, 1600) + 0.2 * (T_S >= 0)
    x = window(clean.spec, three_phase(1), three_phase(1), p=p)
    row = PhysicalFeatures(clean.spec, 1, 0.01)(x)[0, P, :18].tolist()
    before, after = p[:1000], p[1000:]
    shift, level = after.mean() - before.mean(), before.mean() + 0.05
    expected = [
        *(before.mean(), after.mean(), before.std(), after.std(), after.max()),
        *(math.sqrt(np.mean(after**2)), after.std(), np.ptp(after)),
        *(np.mean(abs(after - before.mean()) > 0.1), np.mean(after > 1)),
        *(stats.skew(after), stats.kurtosis(after, fisher=False), abs(np.diff(after)).mean()),
        *((after[300:].mean() - after[:300].mean()) / level, shift / level, shift, 0, 0),
    ]
    for name, found, value in zip(BASIC_FEATURES + VSG_FEATURES, row, expected, strict=True):
        assert found == pytest.approx(value, rel=3e-3, abs=1e-6), name


@given(st.floats(0, math.tau), st.complex_numbers(max_magnitude=0.5), st.integers(0, 2))
def test_phasor_features_ignore_the_starting_angle_and_the_faulted_phase(clean, angle, hit, roll):
    def features(angle, roll):
        currents = np.roll(three_phase(0.6 - 0.2j, 2j * hit, angle=angle), roll, axis=0)
        voltages = np.roll(three_phase(1, hit, 0.3 * hit, angle), roll, axis=0)
        x = window(clean.spec, currents, voltages, p=(currents * voltages).sum(axis=0) / 1.5)
        return PhasorFeatures(clean.spec)(x).numpy()

    assert features(angle, roll) == pytest.approx(features(0, 0), abs=2e-3)


def test_a_relations_scale_shifts_weight_among_existing_edges_only():
    graph = HeterogeneousGraph(26, is_typed=True, learn_scales=True)
    assert (len(graph.type_weights), len(graph.log_scales)) == (5, 8)
    graph.log_scales.data[0] = math.log(5)  # the power balance
    shares = graph.propagation().detach().numpy()
    assert shares[DC] == pytest.approx([0, 0, 0, 0, 1 / 8, 1 / 8, 1 / 8, 0, 5 / 8, 0])
    assert shares[FREQUENCY, P] == 1
    assert shares[Q, DC] == 0


@pytest.mark.parametrize("method", METHODS)
def test_each_method_learns_and_survives_its_file(method, noisy, tmp_path):
    model = train(noisy, method, settings={"epochs": 12, "learning_rate": 3e-3})
    test = noisy.split("test")
    # Guessing gives 0.1, and the plain graph networks need far more epochs than these.
    least = {"htgnn": 0.55, "phy_lstm": 0.55, "phasor_net": 0.73, "phygcn": 0.4}.get(method, 0.35)
    assert np.mean(model.predict(test.x) == test.labels) > least
    model.save(tmp_path / "m.model")
    loaded = load_model(tmp_path / "m.model")
    assert loaded.predict_proba(test.x) == pytest.approx(model.predict_proba(test.x), abs=1e-4)
    assert "module" not in vars(loaded)


def test_ablations_remove_what_they_name(noisy):
    def fitted(**settings):
        return train(noisy, "htgnn", settings={"epochs": 1} | settings)

    full = fitted()
    bare = fitted(vsg_features=False, learn_scales=False, target_weight=0)
    assert full.heads.trunk[1].log_scales.all()
    assert not bare.heads.trunk[1].log_scales.any()
    assert bare.heads.trunk[1].type_weights.shape == (5, 14, 14)
    assert bare.predict_targets(noisy.x[:2]) == {}
    alike = fitted(heterogeneous=False, global_features=False)
    assert alike.heads.trunk[1].type_weights.shape == (1, 18, 18)


def test_other_channels_or_broken_cycles_are_refused(clean):
    for change, cause in [
        ({"channels": clean.spec.channels[1:]}, "needs windows of vdc_v"),
        ({"window": 1650}, "whole cycles"),
        ({"full_scale": {}}, "full_scale for dc.vdc_v"),
    ]:
        with pytest.raises(InputError, match=cause):
            method_named("htgnn")(clean.spec.model_copy(update=change)).build()


def test_the_papers_windows_hold_four_draws_at_18_db_in_one_split(noisy):
    assert noisy.x.shape == (400, 10, 1600)
    assert set(np.bincount(noisy.y)) == {40}
    assert (noisy.rows.groupby("seed")["split"].nunique() == 1).all()
    assert noisy.rows["onset"].between(999, 1000).all()
    assert noisy.x[noisy.y == 0, DC].std() == pytest.approx(189, rel=0.02)


def test_each_class_draws_the_event_that_it_names():
    recipe = recipe_for(plan("hess_station", settings={"windows": "paper"}))
    kinds = []
    for label in CLASSES[1:]:
        recipe.draw_case(label, tree := {}, np.random.default_rng(0))
        phases = (event := tree["events"][-1]).get("phases", "")
        kinds.append((event["type"], len(phases), "g" in phases))
    assert [kind[0] for kind in kinds[:3]] == ["dc_short", "disconnect", "open_switch"]
    assert [(kind, count > 0) for kind, count, _ in kinds[3:5]] == [
        ("grid_sag", False),
        ("grid_sag", True),
    ]
    assert [kind[1:] for kind in kinds[5:]] == [(2, True), (2, False), (3, True), (3, False)]


def test_live_windows_call_a_fault_only_what_can_show():
    data = simulated(52)
    onset, is_fault = data.rows["onset"], data.y > 0
    assert onset[is_fault].min() < 0 < 1400 < onset[is_fault].max() <= 1520
    assert (onset[data.labels == "battery disconnect"] > 0).all()
    assert data.rows.loc[~is_fault, "position_pu"].isna().all()


def test_a_noise_level_that_live_windows_would_ignore_is_refused():
    with pytest.raises(InputError, match=r"snr_db.*windows: paper"):
        plan("hess_station", settings={"snr_db": 10})


def test_the_hardware_plant_differs_within_its_tolerance():
    recipe = recipe_for(plan("hess_station", settings={"hardware": True}))
    draw = recipe.template.bound(recipe.template.drawn_tree(0), 0)
    unit, sensor = draw.scenario.inverters[0], draw.scenario.sensors[0]
    assert (unit.bridge, sensor.bits) == ("switching", 12)
    assert sensor.delay_s >= 5e-4
    line = draw.network.find("line", "line")
    ratios = [unit.inertia_s, unit.filter.l_h / 303.1e-6, unit.dc.capacitor_f / 22.22e-3]
    for ratio in [*ratios, line.number("r_ohm_per_km") / 0.075]:
        assert 1e-3 < abs(ratio - 1) < 0.101


def test_merging_forgives_only_confusion_among_the_first_three():
    confusion = np.zeros((10, 10))
    confusion[[0, 2, 2, 5, 5], [2, 1, 3, 5, 7]] = 1
    assert merged_accuracy(confusion) == 0.6


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_model_names_and_locates_fresh_faults(name, clean):
    model = load_model(name)
    assert np.mean(model.predict(clean.x) == clean.labels) >= 0.97
    estimates = model.predict_targets(clean.x)
    errors = {key: (clean.rows[key] - x).abs().mean() for key, x in estimates.items()}
    assert errors["position_pu"] < (0.15 if name == "htgnn" else 0.2)  # the middle gives 0.25
    assert errors["log10_r_ohm"] < 0.1
    assert errors["sag_v_pu"] < 0.05
    assert np.isnan(estimates["position_pu"][clean.y == 0]).all()


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_model_can_be_differentiated_down_to_the_signals(name, noisy):
    x = torch.tensor(noisy.x[::40], requires_grad=True)
    load_model(name).module(x).logsumexp(1).sum().backward()
    assert x.grad.isfinite().all()
    assert x.grad.abs().amax(dim=2).all()


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_model_sits_out_a_step_and_names_an_open_switch_in_time(name):
    events = [
        {"type": "setpoint", "at_s": 0.1, "inverter": "converter", "p_w": 380e3},
        {"type": "open_switch", "at_s": 0.5, "inverter": "converter", "switches": "b-"},
    ]
    scenario = {"extends": "hess_station", "events": events, "observers": [{"model": name}]}
    healthy, fault = observe(gridtwin.simulate(scenario))
    assert (healthy.name, fault.name) == ("healthy", "converter open_switch")
    assert 0.5 < fault.t_s <= 0.56


def story(name, *events):
    scenario = {"extends": "hess_station", "duration_s": 0.7, "events": list(events)}
    return observe(gridtwin.simulate(scenario), name)


@pytest.mark.parametrize("name", SHIPPED)
@pytest.mark.parametrize("device", ["battery", "fuel_cell"])
def test_a_lost_source_is_named_in_a_set_and_is_never_healthy_again(name, device):
    dispatch = {"type": "setpoint", "device": device, "p_w": 120e3}
    healthy, lost, after = story(
        name, dispatch, {"type": "disconnect", "at_s": 0.3, "device": device}
    )
    assert healthy.state == "healthy" and device in lost.places and len(lost.places) > 1
    assert 0.3 < lost.t_s <= 0.36
    assert after.state == "unknown" and "DC source was lost" in after.reason


@pytest.mark.parametrize("name", SHIPPED)
def test_a_tripped_converter_is_not_healthy_and_blames_nothing(name):
    found = story(name, {"type": "trip", "at_s": 0.3, "inverter": "converter"})
    assert [x.name for x in found] == ["healthy", "unknown"]
    assert "carries no current" in found[1].reason


def test_one_lanes_loss_blinds_no_other_and_a_stray_look_blinds_none(clean):
    said = np.array([2, 2, 2, 0, 0, 2, 0, 2, 2, 0, 0])  # 2 is the lost battery
    lanes, losses = np.repeat([0, 1, 2], [5, 5, 1]), np.zeros(3, np.int64)
    x = clean.x[clean.y == 0][:1].repeat(len(said), axis=0)
    blind = are_blind(clean.spec, x, np.eye(10)[said], lanes, losses)
    assert np.flatnonzero(blind).tolist() == [3, 4]
    later = are_blind(clean.spec, x[:3], np.eye(10)[[0, 0, 0]], np.arange(3), losses)
    assert later.tolist() == [True, False, False]


def test_evaluate_reports_each_condition_and_the_merged_accuracy(cli):
    result = json.loads(cli("evaluate", "htgnn", "--cases", 30, "--seed", 3, "--json")[1])
    assert list(result["accuracy"]) == ["18_db", "10_db", "30_db", "clean", "hardware"]
    assert result["accuracy"]["hardware"] > 0.9
    assert result["figures"]["accuracy_with_f0_to_f2_merged"]["18_db"] > 0.9


def test_an_optimiser_that_the_papers_trainer_would_ignore_is_refused(noisy):
    with pytest.raises(InputError, match="trainer=plain"):
        train(noisy, "htgnn", settings={"optimiser": "muon"})
