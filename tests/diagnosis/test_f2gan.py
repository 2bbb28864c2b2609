"""The snapshot features, the two stages, the recipes and the shipped models."""

import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import gridtwin
from gridtwin.datasets import plan, simulate_dataset
from gridtwin.diagnosis import Dataset, load_model, train
from gridtwin.diagnosis.data.faults import class_name
from gridtwin.diagnosis.f2gan.adversarial import feedback
from gridtwin.diagnosis.f2gan.features import ALL_FEATURES, snapshot, window_samples
from gridtwin.diagnosis.f2gan.settings import GanSettings
from gridtwin.diagnosis.online.observing import observe

QUICK = {"classifier": "knn", "gan": {"steps": 250, "width": 32}}


def waves(size, degrees, f_hz, rate_hz, nominal_hz, order=1):
    angle = 2 * np.pi * f_hz * np.arange(window_samples(rate_hz, nominal_hz)) / rate_hz
    shifts = np.radians(degrees - order * np.array([[0], [120], [240]]))
    return np.sqrt(2) * size * np.cos(angle + shifts)


@given(st.floats(-180, 180), st.floats(-180, 180), st.sampled_from([(2000, 50), (6000, 60)]))
def test_features_match_closed_forms_at_any_phase(start, lag, rates):
    nominal = rates[1]
    v = waves(230, start, nominal, *rates)
    i = waves(80, start - lag, nominal, *rates) + waves(20, start + 90, nominal, *rates, order=-1)
    i += [[5], [-3], [-2]]
    found = dict(zip(ALL_FEATURES, snapshot(np.vstack([v, i]), *rates), strict=True))
    expected = {
        "va_rms_v": 230,
        "ic_rms_a": np.sqrt(np.mean(i[2, -rates[0] // nominal :] ** 2)),
        "ia_mean_a": 5,
        "f_mean_hz": nominal,
        "p_mean_w": 3 * 230 * 80 * np.cos(np.radians(lag)),
        "q_mean_var": 3 * 230 * 80 * np.sin(np.radians(lag)),
        "v_neg_v": 0,
        "i_pos_a": 80,
        "i_neg_a": 20,
        "i_neg_d_a": 0,
        "i_neg_q_a": 20,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("rate_hz", "nominal_hz"), [(2000, 50), (2000, 60)])
def test_frequency_is_read_off_nominal(rate_hz, nominal_hz):
    v = waves(230, 17, nominal_hz + 0.4, rate_hz, nominal_hz)
    found = snapshot(np.vstack([v, v]), rate_hz, nominal_hz)[ALL_FEATURES.index("f_mean_hz")]
    assert found == pytest.approx(nominal_hz + 0.4, abs=0.02)


def test_feedback_is_the_gap_in_mean_deviation_and_correlation():
    rng = np.random.default_rng(0)
    real, fake = rng.normal(size=(2, 200, 4)) @ rng.normal(size=(2, 4, 4)) + [[[0]], [[1]]]
    gaps = {
        "mean": real.mean(0) - fake.mean(0),
        "variance": real.std(0) - fake.std(0),
        "correlation": np.corrcoef(real.T) - np.corrcoef(fake.T),
    }
    for name, gap in gaps.items():
        found = feedback(torch.tensor(real), torch.tensor(fake), GanSettings(**{name: 3}))
        assert float(found) == pytest.approx(3 * np.mean(gap**2), rel=1e-4)


@pytest.fixture(scope="module")
def clusters():
    rng = np.random.default_rng(0)
    x = np.repeat([[0, 0, 0], [10, 0, 5], [0, 10, -5]], 400, axis=0) + rng.normal(0, 0.3, (1200, 3))
    labels = np.repeat(["healthy", "inv a+", "inv a-"], 400)
    return Dataset.from_arrays(x, labels, features=("a", "b", "c"))


@pytest.mark.parametrize(
    "detector", ["f2gan", "gan", "mixture", "mahalanobis", "isolation_forest", "one_class_svm"]
)
def test_each_detector_passes_real_rows_stops_others_and_survives_saving(
    clusters, detector, tmp_path
):
    trained = train(clusters, "f2gan", settings=QUICK | {"detector": detector})
    trained.save(tmp_path / "m.model")
    model, test = load_model(tmp_path / "m.model"), clusters.split("test")
    assert np.mean(model.predict(test.x) == test.labels) > 0.93
    assert np.mean(model.forged_proba(test.x) > 0.5) < 0.07
    assert model.forged_proba(test.x) == pytest.approx(trained.forged_proba(test.x))
    forged = [[40, -20, 25], [-4, -4, 0]]
    assert model.predict(forged).tolist() == ["forged"] * 2
    assert model.predict_proba(forged) == pytest.approx(np.full((2, 3), 1 / 3))


def test_attacked_rows_never_teach_the_stages(clusters):
    is_attacked = np.arange(len(clusters)) % 7 == 0
    x = clusters.x + 30 * is_attacked[:, None]
    data = clusters.changed(x, attack=np.where(is_attacked, "bias", ""))
    model = train(data, "gated_mixture", settings={"classifier": "tree"})
    assert (model.forged_proba(x[is_attacked]) > 0.5).all()


def test_a_table_without_healthy_rows_needs_no_gate(clusters):
    faults = clusters[clusters.y > 0]
    data = Dataset.from_arrays(faults.x, faults.labels, features=("a", "b", "c"))
    model = train(data, "gated_mixture", settings={"classifier": "svm"})
    assert model.predict([[10, 0, 5]]).tolist() == ["inv a+"]
    assert model.forged_proba([[0, 0, 0]])[0] > 0.5


@pytest.mark.parametrize(
    ("scenario", "settings", "shape"),
    [
        ("three_ders", {"protocol": "paper"}, (13, 16)),
        ("pv_battery", {"table": "external"}, (30, 18)),
        ("pv_battery", {"table": "internal"}, (12, 16)),
    ],
)
def test_recipes_give_the_papers_tables_and_no_forged_row(scenario, settings, shape):
    data = simulate_dataset(plan(scenario, cases=1, settings=settings))
    assert (len(set(data.labels)), data.x.shape[1]) == shape
    assert data.rows["seed"].is_unique and not data.is_attacked.any()


def test_forgeries_change_what_is_received_by_their_size():
    def table(*families):
        settings = {"protocol": "paper", "forged": list(families), "noise_pu": 0}
        return simulate_dataset(plan("three_ders", cases=16, settings=settings)).to_pandas()

    stealthy = table("stealthy")
    assert abs(stealthy["v_pos_v"] / 230 - 1).to_numpy() == pytest.approx(
        stealthy["size_pu"].to_numpy(), abs=0.04
    )
    clipped = table("clipping")
    assert (clipped["i_neg_a"] > 0.5).all() and set(clipped["label"]) == {"healthy"}


@pytest.mark.parametrize("name", ["f2gan", "gated_mixture"])
def test_shipped_models_tell_fresh_faults_from_forgeries(cli, name):
    code, output, _ = cli("evaluate", name, "--seed", 5, "--cases", 96, "--json")
    figures = json.loads(output)["figures"]
    assert code == 0
    assert figures["stage1_accuracy"][0] > 0.93 and figures["stage1_auc"][0] > 0.98
    assert figures["stage2_accuracy"][0] > 0.98 and figures["gate_passes_healthy"][0] > 0.95


def test_live_an_open_switch_is_named_and_its_imitation_is_flagged():
    plant = {"extends": "three_ders", "duration_s": 0.3}
    fault = {"type": "open_switch", "at_s": 0.1, "inverter": "bess2", "switches": ["b+"]}
    forgery = {"type": "clipping", "at_s": 0.1, "sensor": "bess2", "channels": ["ib_a"]}
    observer = {"model": "f2gan", "cross_check": False}
    *_, named = observe(gridtwin.simulate(plant | {"events": [fault]}), observer)
    assert (named.fault, named.under_attack) == ("bess2 b+", False) and named.t_s <= 0.16
    verdicts = observe(gridtwin.simulate(plant | {"attacks": [forgery]}), observer)
    assert verdicts[-1].under_attack and not any(verdict.fault for verdict in verdicts)


@pytest.mark.parametrize("name", ["f2gan", "gated_mixture"])
def test_live_a_short_circuit_is_no_attack_and_a_forged_voltage_is_no_fault(name):
    plant = {"extends": "three_ders", "duration_s": 0.25}
    short = {"type": "short_circuit", "at_s": 0.1, "bus": "site2", "phases": "bc", "r_ohm": 0.02}
    verdicts = observe(gridtwin.simulate(plant | {"events": [short]}), name)
    assert verdicts[-1].state == "unknown" and "short circuit" in verdicts[-1].reason
    assert not any(x.under_attack for x in verdicts)
    lie = {"type": "scaling", "at_s": 0.1, "sensor": "bess2", "factor": 0.7}
    forged = gridtwin.simulate(plant | {"attacks": [lie | {"channels": ["va_v", "vb_v", "vc_v"]}]})
    verdicts = observe(forged, {"model": name, "cross_check": False})
    assert verdicts[-1].state == "unknown" and not any(x.fault for x in verdicts)


def test_the_model_trained_on_synthetic_rows_names_real_faults_live():
    runs = gridtwin.simulate_many("pv_battery_faults", 32)
    named = [(run, x) for run in runs if (x := observe(run, "pv_battery")[-1].fault)]
    assert len(named) >= 31
    for run, fault in named:
        assert set(fault.split()) == set(class_name(*run.scenario.events, run.network).split())
