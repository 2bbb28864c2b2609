"""FO-MADS: its features, network, attacks, PMR-AT, recipe and shipped models."""

import json
import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from torch import nn

from gridtwin.datasets.generation import plan, simulate_dataset
from gridtwin.diagnosis import Dataset, load_model, train
from gridtwin.diagnosis.fomads.attacks import ATTACKS, attacked
from gridtwin.diagnosis.fomads.continuing import pmr_at
from gridtwin.diagnosis.fomads.diagnosers import FoldNet, FoMads
from gridtwin.diagnosis.fomads.fractional import Filters, caputo, grunwald_letnikov
from gridtwin.diagnosis.fomads.network import Resampler
from gridtwin.diagnosis.fomads.pgd import deviations, under_pgd
from gridtwin.diagnosis.fomads.pmrat import PmrAt
from gridtwin.twin.core.errors import InputError

QUICK = {"epochs": 2, "width": 8}


@pytest.fixture(scope="module")
def field():
    return simulate_dataset(plan("four_inverters", cases=280, settings={"world": False}))


@pytest.fixture(scope="module")
def table():
    """The first feature is sure but tiny beside its outliers; the second is rough but robust."""
    rng = np.random.default_rng(0)
    sign = rng.choice([-1, 1], 600)
    fragile = 0.02 * sign * np.where(rng.random(600) < 0.02, 300, 1)
    x = np.column_stack([fragile, sign + 0.6 * rng.normal(size=600)])
    return Dataset.from_arrays(x, np.where(sign > 0, "up", "down"), features=("fine", "rough"))


def accuracy(model, data):
    return np.mean(model.predict(data.x) == data.labels)


@given(st.floats(0.1, 0.9), st.sampled_from([1, 1.5, 2, 3]), st.floats(0.5, 2))
def test_both_derivatives_of_a_power_of_t_match_the_closed_form(order, power, end_s):
    t, step_s = np.linspace(0, end_s, 4001, retstep=True)
    exact = math.gamma(power + 1) / math.gamma(power + 1 - order) * end_s ** (power - order)
    for weights in (caputo, grunwald_letnikov):
        assert weights(order, 4000, step_s) @ t[::-1] ** power == pytest.approx(exact, rel=1e-3)


def test_only_grunwald_letnikov_sees_a_constant():
    assert caputo(0.7, 4000, 1 / 4000).sum() == pytest.approx(0, abs=1e-9)
    assert grunwald_letnikov(0.3, 4000, 1 / 4000).sum() == pytest.approx(1 / math.gamma(0.7), 1e-3)


@given(st.integers(1, 30), st.integers(1, 90))
def test_the_filters_are_causal_convolutions(memory, samples):
    x = np.random.default_rng(0).normal(size=(2, 3, samples)).astype(np.float32)
    weights = [caputo(0.7, memory), grunwald_letnikov(0.3, memory)]
    held = np.pad(x[1], ((0, 0), (memory, 0)), "edge")
    expected = [np.convolve(channel, w, "valid") for w in weights for channel in held]
    assert_allclose(Filters(weights)(torch.from_numpy(x))[1], expected, atol=1e-5)


def test_the_field_protocol_is_balanced_and_has_steps_in_half_its_healthy_windows(field):
    assert field.x.shape == (280, 3, 400)
    assert np.bincount(field.y).tolist() == [40] + [10] * 24
    onset = field.rows["onset"]
    assert 120 <= onset.min() < 125 and 275 < onset.max() <= 280
    power = field.x[:, 1]
    assert np.median(power[:, :120].std(axis=1)) == pytest.approx(0.002 * 360e3, rel=0.05)
    moved = np.abs(power[:, -40:].mean(axis=1) - power[:, :40].mean(axis=1)) > 700
    assert 0.25 < moved[field.y == 0].mean() < 0.7


def test_the_paper_protocol_has_a_fixed_onset_and_steady_healthy_windows():
    data = simulate_dataset(plan("four_inverters", cases=56, settings={"protocol": "paper"}))
    assert_allclose(data.rows["onset"], 200)
    assert data.x[data.y == 0, 1].std(axis=1).max() < 900


def test_live_windows_hold_young_and_old_faults_but_no_silent_ones():
    data = simulate_dataset(plan("four_inverters", cases=72, settings={"protocol": "live"}))
    age = 400 - data.rows["onset"][data.y > 0]
    assert 20 < age.min() < 40 and age.max() > 1000


def test_equal_inverters_on_one_bus_are_named_as_a_group():
    twin = {"name": "inv2", "bus": "site1", "rating_va": 120e3}
    scenario = {"extends": "four_inverters", "inverters": [twin]}
    data = simulate_dataset(plan(scenario, "four_inverters", cases=1))
    assert data.spec.classes[1] == "inv1|inv2 a+" and len(data.spec.classes) == 19


@pytest.mark.parametrize("kind", ATTACKS[1:])
def test_an_attack_covers_one_stretch_after_onset(field, kind):
    forged = attacked(field, kind, np.random.default_rng(0))
    assert set(forged.rows["attack"]) == {kind}
    zeroed = 0
    for x, y, onset in zip(field.x, forged.x, np.rint(field.rows["onset"]), strict=True):
        changed = np.flatnonzero((x != y).any(axis=0))
        first, count = changed[0], len(changed)
        assert first >= onset and changed[-1] == first + count - 1
        assert 0.245 < count / (400 - onset) < 0.605
        if kind == "replay":
            assert_array_equal(y[:, changed], x[:, changed % int(onset // 40 * 40)])
        elif kind == "replacement":
            zeroed += (y[:, changed] == 0).all()
            assert (y[:, changed] == 0).all() or (y[:, changed] == x[:, [first - 1]]).all()
        else:
            assert_allclose((y - x)[:, changed].std(axis=1), [20, 18e3, 18e3], rtol=0.5)
    assert kind != "replacement" or 110 < zeroed < 170


def test_a_bias_shifts_each_channel_by_up_to_a_twentieth_of_full_scale(field):
    shift = attacked(field, "bias", np.random.default_rng(0)).x - field.x
    assert shift.std(axis=2).max() < 0.1
    assert_allclose(np.abs(shift).max(axis=(0, 2)), [20, 18e3, 18e3], rtol=0.03)


def test_a_roaming_attack_never_wipes_out_the_fault(field):
    faulted = field[field.y > 0]
    forged = attacked(faulted, "replacement", np.random.default_rng(0), roaming=1)
    is_kept = (forged.x == faulted.x).all(axis=1)
    is_after = np.arange(400) >= np.rint(faulted.rows["onset"].to_numpy())[:, None]
    assert (is_kept & is_after).sum(axis=1).min() >= 60
    assert (~is_kept & ~is_after).any()


@pytest.mark.parametrize("epsilon", [0.1, 0.5])
def test_pgd_finds_the_closed_form_worst_case_of_a_linear_model(table, epsilon):
    module, weight = nn.Linear(2, 2, bias=False), np.array([1.0, 2.0], np.float32)
    module.weight.data = 100 * torch.tensor(np.array([-weight, weight]))  # its softmax saturates
    radius, sign = epsilon * deviations(table), 2 * table.y - 1
    found = under_pgd(module, table, epsilon)
    assert (np.abs(found.x - table.x) <= radius * 1.001).all()
    assert_array_equal(sign * (found.x @ weight) > 0, sign * (table.x @ weight) > radius @ weight)


def test_pmr_at_makes_a_users_own_module_robust_and_leaves_the_original(table):
    module, test = nn.Linear(2, 2, bias=False), table.split("test")
    module.weight.data = torch.tensor([[-3.0, 0], [3.0, 0]])
    hardened = pmr_at(module, table, epochs=10, learning_rate=0.1, training={"pgd_share": 1})

    def robust(model):
        logits = model(torch.from_numpy(under_pgd(model, test, 0.1).x))
        return np.mean(logits.argmax(dim=1).numpy() == test.y)

    assert robust(module) < 0.1 and robust(hardened) > 0.85


def test_the_curriculum_adds_attacks_while_the_budget_and_the_weight_rise(field):
    model = FoMads(field.spec, epochs=10, width=8, training={"curriculum": 0.8})
    trainer = PmrAt(model, field, field[:0])
    assert [trainer.stage(epoch) for epoch in range(10)] == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4]
    assert (trainer.epsilon(0), trainer.epsilon(9)) == (0.02, 0.15)
    assert (trainer.hard_weight(6), trainer.hard_weight(9)) == (0.45, 0.5)
    has_zeros = [any((b["x"] == 0).any() for b in trainer.batches(epoch)) for epoch in (4, 6, 9)]
    assert has_zeros == [False, True, True]


def test_pgd_in_training_keeps_to_a_stated_unit(field):
    training = {"curriculum": 0, "scripted": False, "pgd_share": 1, "epsilon_units": {"v_v": 7}}
    model = FoMads(field.spec, epochs=1, width=8, batch_size=1, device="cpu", training=training)
    trainer = PmrAt(model, field, field[:0])
    x = next(trainer.batches(0))["x"].numpy()
    radius = np.abs(field.x - x).max(axis=2)[np.abs(field.x - x).sum(axis=(1, 2)).argmin()]
    assert_allclose(radius, 0.02 * np.array([7, *deviations(field)[1:, 0]]), rtol=1e-3)
    with pytest.raises(InputError, match="epsilon_units: the data has no 'v'"):
        pmr_at(model, field, training={"epsilon_units": {"v": 7}})


def test_mining_adds_the_hardest_fifth_of_each_level(field):
    model = FoMads(field.spec, **QUICK)
    trainer = PmrAt(model, field[:100], field[:0])
    batch = next(trainer.batches(1))
    levels = [level.detach().numpy() for level in model.level_losses(batch)]
    expected = sum(x.mean() + 0.5 * np.sort(x)[-20:].mean() for x in levels)
    assert trainer.loss(batch, 1).item() == pytest.approx(expected, rel=1e-5)


def test_further_sources_join_the_last_stage_and_the_replay_buffer(field):
    def mirrored(rows, rng):
        return rows.changed(-rows.x)

    model = FoldNet(field.spec, epochs=3, width=8, training={"curriculum": 1})
    trainer, met = PmrAt(model, field, field[:0], [mirrored]), []
    for epoch in range(3):
        batches = list(trainer.batches(epoch))
        met.append(any((batch["x"][:, 0] < -300).any() for batch in batches))
    assert met == [False, False, True]
    trainer.run(lambda done: None)
    assert (trainer.buffer[4]["x"][:, 0] < -300).any()


def test_a_fitted_diagnoser_learns_on_from_a_dataset_of_attacks(field, tmp_path):
    model = load_model("fomads")
    more = pmr_at(model, field, [field[:20]], epochs=1, learning_rate=1e-4)
    more.save(tmp_path / "more.model")
    loaded = load_model(tmp_path / "more.model")
    assert not np.array_equal(loaded.logits(field.x), model.logits(field.x))
    assert accuracy(loaded, field) > 0.95


def test_the_flat_classifier_decides_only_where_the_first_stage_is_unsure(field):
    features, fold, head = load_model("fomads").module.network
    with torch.no_grad():
        noisy = attacked(field, "noise", np.random.default_rng(0), strength=2, roaming=1)
        sectors = fold(features(torch.from_numpy(noisy.x)))
        sureness, inverter = head.inverter(sectors).softmax(dim=1).max(dim=1)
        named, flat = head(sectors), head.fallback(sectors)
    is_sure = sureness >= 0.9
    assert is_sure.any() and not is_sure.all()
    assert_array_equal((named.argmax(dim=1)[is_sure] + 5) // 6, inverter[is_sure])
    assert_array_equal(named[~is_sure], flat[~is_sure])


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("fomads", {"features": "raw", "symmetric": False}),
        ("fomads", {"features": "caputo", "hierarchical": False, "trainer": "plain"}),
        ("foldnet", {"training": {"hard_share": 0, "replay_share": 0}}),
        ("cnn", {"trainer": "pmrat"}),
    ],
)
def test_each_variant_survives_saving(field, method, settings, tmp_path):
    model = train(field, method, settings=QUICK | settings)
    model.save(tmp_path / "x.model")
    loaded = load_model(tmp_path / "x.model")
    assert loaded.predict_proba(field.x) == pytest.approx(model.predict_proba(field.x), abs=1e-5)


@pytest.mark.parametrize("inverters", [1, 7])
def test_any_number_of_inverters_at_any_rate_can_be_learnt(inverters):
    """At 60 Hz a cycle is no whole number of samples. Each inverter has a harmonic of its own."""
    rng, angle = np.random.default_rng(0), math.tau * 60 / 2000 * np.arange(110)
    names, waves = ["healthy"], [0 * angle]
    for unit in range(inverters):
        for sector, switch in enumerate(["a+", "c-", "b+", "a-", "c+", "b-"]):
            shifted = angle - sector * math.tau / 6
            names.append(f"unit{unit} {switch}")
            waves.append(np.sin(shifted) + np.sin((unit + 2) * shifted))
    x = np.array(waves * 10)[:, None] + rng.normal(0, 0.1, (10 * len(names), 1, 110))
    spec = {"channels": ("p_w",), "rate_hz": 2000, "window": 110, "f_hz": 60, "align": "va_v"}
    data = Dataset.from_arrays(x, names * 10, **spec)
    settings = {"epochs": 12, "width": 32, "batch_size": 32, "trainer": "plain"}
    assert accuracy(train(data, "fomads", settings=settings), data.split("test")) > 0.95


def test_bad_requests_are_refused_with_their_cause(field, table):
    class Opaque(nn.Linear):
        def forward(self, x):
            return super().forward(x.detach())

    with pytest.raises(InputError, match="needs windows"):
        train(table, "fomads")
    with pytest.raises(InputError, match="did you mean 'replay'"):
        attacked(field, "reply", np.random.default_rng(0))
    with pytest.raises(InputError, match="no gradient"):
        pmr_at(Opaque(2, 2), table)
    with pytest.raises(InputError, match="not 2 logits"):
        pmr_at(nn.Linear(2, 3), table)
    with pytest.raises(InputError, match="no setting"):
        pmr_at(load_model("fomads"), field, width=8)


def test_evaluate_tests_the_shipped_model_under_all_six_conditions(cli):
    code, out, _ = cli("evaluate", "fomads", "--seed", 5, "--cases", 140, "--json")
    found = json.loads(out)["accuracy"]
    assert code == 0 and list(found) == ["clean", *ATTACKS, "pgd"]
    assert min(found[name] for name in ["clean", *ATTACKS]) > 0.95 > found["pgd"] > 0.1


@pytest.mark.parametrize(("samples", "wanted"), [(400, 420), (333, 360), (60, 60), (167, 180)])
def test_resampling_joins_the_samples_by_straight_lines(samples, wanted):
    x = np.random.default_rng(0).normal(size=samples).astype(np.float32)
    lines = np.interp((np.arange(wanted) + 0.5) * samples / wanted - 0.5, np.arange(samples), x)
    found = Resampler(samples, wanted)(torch.tensor(x)[None, None])
    assert found[0, 0].numpy() == pytest.approx(lines, abs=1e-4)
