"""The shipped model `switches`, on records that it never saw, and its recipe."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bench_drives import BENCHES, bench_record
from hypothesis import given
from hypothesis import strategies as st
from switch_records import CURRENTS, as_record, healthy_steps, judged, ngspice_bridges

import gridtwin
from gridtwin.datasets.generation import plan, simulate_dataset
from gridtwin.diagnosis.core.diagnoser import train
from gridtwin.diagnosis.online.files import diagnose_record
from gridtwin.diagnosis.online.observer import Observer
from gridtwin.diagnosis.switches.classes import CLASSES, acceptable
from gridtwin.diagnosis.switches.cycles import newest_cycles


def resistive(cycles, points, opens=()):
    """Return currents over (sample, phase) in a resistive star; `opens` maps switches to cycles."""
    turns = np.arange(0, cycles, 1 / points)
    i = np.cos(2 * np.pi * (turns[:, None] - np.arange(3) / 3))
    for _ in range(20):  # a leg that cannot carry its current leaves it to the other two
        for switch, at in dict(opens).items():
            k, sign = "abc".index(switch[0]), int(f"{switch[1]}1")
            blocked = sign * (sign * i[:, k]).clip(min=0) * (turns >= at)
            i += blocked[:, None] * np.where(np.arange(3) == k, -1, 0.5)
    return i


def names(currents, rate_hz=5000):
    record = as_record(np.arange(len(currents)) / rate_hz, currents)
    return [x.name for x in diagnose_record(record, Observer("switches")).changes]


@given(st.floats(8, 2000), st.floats(-6, 6), st.sampled_from([{}, {"b-": 0}, {"a+": 0, "c+": 0}]))
def test_the_fundamental_is_found_at_any_rate_and_amplitude(points, exponent, opens):
    currents = 10**exponent * resistive(5, points, opens).T
    found = newest_cycles(currents[None], np.array([[currents.shape[1] - 1]]), currents.shape[1])
    assert found.period[0, 0] == pytest.approx(points, rel=0.08)
    assert np.square(found.windows).mean() == pytest.approx(1, rel=1e-5)


@pytest.mark.parametrize("name", CLASSES[1:-1])
def test_every_single_and_double_fault_is_named(name):
    found = names(resistive(7, 40, dict.fromkeys(name.split(), 3.2)))
    assert (found[0], found[-1]) == ("healthy", name)
    assert set(" ".join(found[1:]).split()) == set(name.split())


@pytest.mark.parametrize(("points", "rate_hz", "size"), [(10, 4000, 1e-3), (3000, 3000, 1e4)])
def test_a_second_switch_is_added_at_any_scale(points, rate_hz, size):
    currents = size * resistive(12, points, {"b+": 3.3, "c-": 7.5})
    assert names(currents, rate_hz) == ["healthy", "b+", "b+ c-"]
    assert names(currents[:, [0, 2, 1]], rate_hz) == ["healthy", "c+", "b- c+"]


def test_a_record_of_two_cycles_is_judged_and_one_of_less_than_one_is_not():
    assert names(resistive(2.2, 100, {"a-": 0})) == ["a-"]
    assert names(resistive(2, 100)) == ["healthy"]
    assert names(resistive(0.8, 100)) == ["unknown"]


def test_a_stopped_inverter_or_a_wrong_probe_is_no_fault():
    running, rng = resistive(12, 100), np.random.default_rng(0)
    noise = rng.normal(0, 0.01, running.shape) + np.array([0.02, -0.01, 0])
    assert names(running * (np.arange(1200) < 530)[:, None] + noise) == ["healthy", "unknown"]
    for currents in (
        noise,
        0 * noise,
        0 * noise + [1, 2, -3],
        running * [1, -1, 1],
        running * [0, 1, 1],
    ):
        assert names(currents) == ["unknown"]


def test_currents_on_four_wires_are_refused_for_what_they_are():
    currents = resistive(20, 100)
    currents[:, 1] = currents[:, 1].clip(min=0)  # the neutral carries what b- no longer does
    record = as_record(np.arange(len(currents)) / 5000, currents)
    *first, verdict = diagnose_record(record, Observer("switches")).changes
    assert verdict.state == "unknown" and "sum to zero" in verdict.reason
    assert {x.name for x in first} <= {"b-"}


def test_a_switch_is_named_through_the_transformer_of_a_new_scenario(cli):
    assert cli("new", "case33bw")[0] == 0
    fault = {"type": "open_switch", "at_s": 0.1, "inverter": "inv1", "switches": ["b-"]}
    run = gridtwin.simulate("case33bw.yaml", overrides={"events": [fault], "duration_s": 0.3})
    found = gridtwin.observe(run, {"model": "switches", "sensor": "inv1"})
    assert [x.name for x in found] == ["healthy", "b-"]
    # A bare record does not say which way the transformer turns them, so no switch is blamed.
    currents = np.column_stack([run.read(f"inv1.{name}") for name in CURRENTS])
    assert names(currents, 2000) == ["healthy", "unknown"]


def test_healthy_steps_raise_no_alarm():
    for _, record, opens, period_s in healthy_steps(15, seed=1):
        assert judged(record, opens, period_s, Observer("switches")).is_flawless


@pytest.mark.parametrize("bench", BENCHES)
def test_drives_from_another_simulator_are_diagnosed(bench):
    rng = np.random.default_rng(1)
    for switches in ((), ("c-",)):
        t_s, currents, opens, period_s = bench_record(bench, switches, rng)
        verdict = judged(as_record(t_s, currents), opens, period_s, Observer("switches"))
        assert verdict.is_flawless


def test_the_command_says_which_faults_look_the_same(cli):
    frame = pd.DataFrame(resistive(8, 100, {"a+": 3, "b+": 3}), columns=CURRENTS)
    frame.assign(t_s=frame.index / 5000).drop(columns="ic_a").to_csv("bench.csv", index=False)
    code, output, _ = cli("diagnose", "bench.csv", "--model", "switches", "--json")
    first, *_, last = json.loads(output)["verdicts"]
    assert (code, first["state"], first["switches"]) == (0, "healthy", [])
    assert (last["state"], last["switches"]) == ("fault", ["a+", "b+"])
    assert last["alternatives"] == ["a+ b+ c-"]
    assert 0.06 < last["t_s"] < 0.1


def test_times_in_the_wrong_unit_are_refused(cli):
    Path("fast.csv").write_text("t_s,ia_a,ib_a\n" + "".join(f"{k}e-10,1,-1\n" for k in range(9)))
    code, _, errors = cli("diagnose", "fast.csv", "--model", "switches")
    assert code == 2 and "check the unit of its times" in errors


def test_a_half_seen_fault_may_be_named_in_part_but_never_wrongly():
    def answers(*arguments):
        return {name for k, name in enumerate(CLASSES) if acceptable(*arguments) >> k & 1}

    assert answers(["a+"], ["a+", "b-"], False) == {"a+", "a+ b-"}
    assert answers([], ["a+"], False) == {"healthy", "a+"}
    assert answers(["a+"], ["a+"], True) == {"a+", "unknown"}


def test_the_recipe_gives_fresh_data_that_the_shipped_model_knows_and_trains_another():
    data = simulate_dataset(plan("switches", cases=1, seed=5, settings={"records": 1}), True)
    assert len(set(data.labels)) > 18
    assert np.mean(Observer("switches").model.predict(data.x) == data.labels) > 0.95
    model = train(data.changed(split="train"), settings={"epochs": 12, "batch_size": 32})
    assert np.mean(model.predict(data.x) == data.labels) > 0.75  # 0.54 are healthy
    with pytest.raises(gridtwin.InputError, match="only from the dataset of the switches recipe"):
        type(model)(data.spec.model_copy(update={"window": 32})).build()


def test_every_ngspice_bridge_is_right():
    cases = list(ngspice_bridges())
    assert len(cases) == 10
    for _, record, opens, period_s in cases:
        assert judged(record, opens, period_s, Observer("switches")).is_flawless
