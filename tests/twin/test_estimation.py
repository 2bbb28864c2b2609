"""The estimator and stealthy attacks, judged by pandapower's own estimator."""

from pathlib import Path

import numpy as np
import pytest
from estimation_bench import TARGETS, Bench, trial
from helpers import phases
from numpy.testing import assert_allclose
from scipy.linalg import orth

import gridtwin

WATCHED = str(Path(__file__).parents[2] / "scenarios" / "library" / "_watched.yaml")


@pytest.mark.parametrize("name", TARGETS)
def test_pandapowers_estimator_agrees_and_is_fooled(name):
    disagreement, shift_error, clean, stealthy, naive = trial(name, 6)
    assert disagreement < 1e-6
    assert shift_error < 0.005
    assert stealthy == clean
    assert naive == 1


def test_false_alarms_come_at_the_rate_asked_and_bad_data_is_named():
    bench, rng = Bench("case33bw"), np.random.default_rng(1)
    estimates = [bench.estimator.estimate(bench.draw(rng)) for _ in range(2000)]
    for kind in ("chi_squared", "residual"):
        assert 0.004 < np.mean([kind in e.alarms for e in estimates]) < 0.018
    values = bench.draw(rng)
    values["line7.v_v"] *= 1.03
    assert bench.estimator.estimate(values).suspect == "line7.v_v"


def test_lost_observability_is_an_outcome():
    bench = Bench("case33bw")
    honest = dict(zip(bench.estimator.signals, bench.truth, strict=True))
    result = bench.estimator.estimate(
        {k: x for k, x in honest.items() if not k.startswith(("line16.", "bus17."))}
    )
    assert (result.unobservable, result.alarms) == ([17], ("unobservable",))
    assert np.isnan(result.vm_pu).sum() == 1
    assert_allclose(result.vm_pu[:17], bench.estimator.estimate(honest).vm_pu[:17], atol=1e-6)
    assert len(bench.estimator.estimate({}).unobservable) == 33
    assert "chi_squared" in bench.estimator.estimate(dict.fromkeys(honest, 1e12)).alarms


@pytest.mark.parametrize("lost_pu", [0, 0.3, 0.6])
def test_the_sparse_fit_gives_the_textbooks_residuals_on_a_meshed_network(lost_pu):
    bench, rng = Bench("case30"), np.random.default_rng(2)
    estimator = bench.estimator
    z = estimator.measurements({k: x for k, x in bench.draw(rng).items() if rng.random() > lost_pu})
    fit, is_there = estimator.solve(z[None]), np.isfinite(z)
    h, jacobian = estimator.model.predict(fit.x[0])
    residuals = ((z - h) / estimator.sigma)[is_there]
    explained = orth((jacobian / estimator.sigma[:, None])[is_there], 1e-9)
    variances = 1 - np.square(explained).sum(axis=1)
    is_judged = variances > 1e-3
    assert fit.converged[0] and is_judged.sum() > 10
    assert np.abs(residuals @ explained).max() < 1e-3
    expected = np.abs(residuals[is_judged]) / np.sqrt(variances[is_judged])
    assert_allclose(fit.normalised[0, is_there][is_judged], expected, rtol=1e-3, atol=1e-3)


def chi_squared_under(bench, **attack):
    honest = dict(zip(bench.estimator.signals, bench.truth, strict=True))
    offsets = bench.twin.stealthy_offsets(
        {"errors": [{"bus": 11, "v_pu": 0.05, "angle_deg": 4}]} | attack, honest
    )
    return bench.estimator.estimate(
        {k: x + offsets.get(k, 0) for k, x in honest.items()}
    ).chi_squared


def test_a_linear_form_or_a_wrong_model_leaves_a_trace():
    bench = Bench("case30")
    assert chi_squared_under(bench) < 1e-3 < 1 < chi_squared_under(bench, form="linear")
    assert (
        1
        < chi_squared_under(bench, model_error_pu=0.02)
        < chi_squared_under(bench, model_error_pu=0.2)
    )


def test_too_few_meters_are_refused_with_a_set_that_would_do():
    bench = Bench("case33bw")
    with pytest.raises(gridtwin.InputError, match="these would do") as caught:
        chi_squared_under(bench, sensors=["line10"])
    enough = str(caught.value).split("would do: ")[1].split(", ")
    assert "line10" in enough and len(enough) < 10
    assert chi_squared_under(bench, sensors=enough) < 1e-3


def test_a_live_attack_moves_the_estimate_and_keeps_waves_and_powers_consistent():
    aim = {
        "type": "stealthy",
        "at_s": 0.1,
        "until_s": 0.5,
        "errors": [{"bus": "site1", "v_pu": 0.01, "angle_deg": 0.5}],
    }
    ideal = {f"sensors.cable{k}.noise_pu": 0 for k in (1, 2, 3)}
    twin = gridtwin.Twin(WATCHED, overrides=ideal | {"attacks": [aim]})
    before, row = twin.estimate(), twin.estimator.buses.index(2)
    twin.advance(0.3)
    during = twin.estimate()
    assert (during.vm_pu - before.vm_pu)[row] == pytest.approx(0.01, rel=0.01)
    assert (during.va_degree - before.va_degree)[row] == pytest.approx(0.5, rel=0.01)
    twin.advance(0.4)
    recording = twin.recording()
    v, i = ([recording.read(f"cable1.{x}{p}_{unit}") for p in "abc"] for x, unit in ("vv", "ia"))
    assert_allclose(np.sum(np.multiply(v, i), axis=0), recording.read("cable1.p_w"), atol=1e-3)
    assert np.abs(i - phases(recording, "cable1", "i"))[:, 300:900].max() > 50
    assert twin.read("cable1.p_w") == twin.read("cable1.p_w", truth=True)
    assert recording.alarms() == []


@pytest.mark.parametrize(
    ("attack", "kind"),
    [
        ({"type": "ramp", "channels": ["v_v"], "pu_per_s": 0.3}, "range"),
        ({"type": "bias", "channels": ["v_v"], "value_pu": 0.08}, "rate"),
        ({"type": "bias", "channels": ["f_hz"], "value": 0.15}, "frequency"),
    ],
)
def test_plain_checks(attack, kind):
    attacks = [attack | {"sensor": "bess2", "at_s": 0.3}]
    alarms = gridtwin.simulate(WATCHED, overrides={"attacks": attacks}).alarms()
    assert kind in {alarm.kind for alarm in alarms}
    assert alarms[0].at_s >= 0.3


def test_the_estimator_follows_the_breakers():
    events = [
        {"type": "breaker", "at_s": 0.2, "line": "cable3"},
        {"type": "trip", "at_s": 0.2, "inverter": "solar"},
    ]
    alarms = gridtwin.simulate(WATCHED, overrides={"events": events}).alarms()
    assert not [alarm for alarm in alarms if alarm.at_s > 0.4 or alarm.kind == "chi_squared"]
