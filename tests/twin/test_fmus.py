"""FMUs in the loop: their timing, their links, their lanes and forks, and how they fail."""

import json
import pickle
import shutil
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from zipfile import ZipFile

import gymnasium
import numpy as np
import pandas as pd
import pytest
from fmu_cases import SAVES, build_example, build_probe, example_error

import gridtwin
from gridtwin import DivergenceError, InputError, Twin
from gridtwin.twin.scenario.set_points import bounds_of

STEP_S = 50e-6
BOTH = pytest.mark.parametrize("version", [2, 3])


@pytest.fixture(scope="module")
def probes(tmp_path_factory):
    folder, single = tmp_path_factory.mktemp("fmus"), 'canBeInstantiatedOnlyOncePerProcess="true"'
    built = {version: build_probe(folder / f"probe{version}.fmu", version) for version in (2, 3)}
    built["plain"] = build_probe(folder / "plain.fmu", 2, "")
    built["global"] = build_probe(folder / "global.fmu", 2, f"{SAVES} {single}", "-DGLOBAL")
    gridtwin.load_code(built.values())
    return built


def plant(file, more=None, **fmu):
    """By default the FMU asks for 100 var for each volt, through a lag."""
    usual = {"file": str(file), "interval_s": 1e-3, "parameters": {"gain": 100, "lag_s": 0.02}}
    usual |= {"inputs": {"u": "raw.v_v"}, "outputs": {"y": "inv1.q_var"}}
    sensors = [{"name": "raw", "inverter": "inv1", "sampling": "instant"}]
    scenario = {"extends": "four_inverters", "duration_s": 0.1, "sensors": sensors}
    return scenario | {"fmus": [usual | fmu]} | (more or {})


def set_point(twin, name="inv1.q_var"):
    model = twin._batch.model
    return float(model.memory.get(0, *model.cell(*name.split("."))))


def by_step(twin, steps):
    found = []
    for _ in range(steps):
        found.append(set_point(twin))
        twin.advance(STEP_S)
    return np.array(found)


def same(first, second):
    pd.testing.assert_frame_equal(first.to_pandas(), second.to_pandas(), rtol=1e-7, atol=1e-6)


def test_the_example_is_a_valid_fmu_that_matches_the_built_in_vsg(tmp_path):
    from fmpy import simulate_fmu
    from fmpy.validation import validate_fmu

    scenario = build_example(tmp_path)
    assert example_error(scenario) < 0.01
    assert validate_fmu(str(tmp_path / "vsg.fmu")) == []
    assert np.isfinite(simulate_fmu(tmp_path / "vsg.fmu", stop_time=1e-3)["ma"]).all()


@BOTH
def test_an_fmu_acts_as_the_same_controller_in_python_does(probes, version):
    events = {"events": [{"type": "grid_sag", "at_s": 0.03, "v_pu": 0.9}]}
    scenario, y = plant(probes[version], events), [0.0]

    def control(twin):
        aim = 100 * twin.read("raw.v_v")
        y[0] = aim + (y[0] - aim) * np.exp(-1e-3 / 0.02)
        return {"inv1.q_var": y[0]}

    twin = Twin(scenario | {"fmus": None})
    twin.run(0.1, control, 1e-3)
    same(gridtwin.simulate(scenario), twin.recording())
    assert y[0] > 30e3


@pytest.mark.parametrize("interval_s", [7e-6, 50e-6, 130e-6, 1e-3])
def test_any_interval_keeps_the_fmus_clock(probes, interval_s):
    twin = Twin(plant(probes[3], interval_s=interval_s, outputs={"clock": "inv1.q_var"}))
    exchanges = np.floor(np.arange(50) * STEP_S / interval_s + 1e-6) + 1
    np.testing.assert_allclose(by_step(twin, 50), exchanges * interval_s)
    assert any("more than once" in note for note in twin.recording().notes) == (interval_s < 5e-4)


@BOTH
def test_parameters_scales_and_the_first_inputs_reach_it(probes, version):
    outputs = {"y": "inv1.q_var", "first_u": "inv2.q_var"}
    parameters, scales = {"gain": 3, "is_doubled": True}, {"u": 400, "y": -1e3}
    twin = Twin(plant(probes[version], outputs=outputs, parameters=parameters, scales=scales))
    v_pu = twin.read("raw.v_v") / 400
    assert set_point(twin) == pytest.approx(-6e3 * v_pu)
    assert set_point(twin, "inv2.q_var") == pytest.approx(v_pu)


def test_arrays_and_singles_pass_beside_doubles(probes):
    inputs = {
        "single_u": "raw.v_v",
        "array_u": ["raw.va_v", "raw.vb_v", "raw.vc_v"],
        "u": "raw.f_hz",
    }
    outputs = {"array_y": ["inv1.q_var", "inv2.q_var"], "single_y": "inv3.q_var", "y": "inv4.q_var"}
    twin = Twin(plant(probes[3], inputs=inputs, outputs=outputs, parameters={"gain": 2}))
    wanted = twin.read(["raw.vc_v", "raw.va_v", "raw.v_v", "raw.f_hz"]) * [1, 1, 2, 2]
    assert [set_point(twin, f"inv{k}.q_var") for k in (1, 2, 3, 4)] == pytest.approx(wanted)


def test_an_output_takes_a_battery_from_its_energy_management(probes):
    battery = {"type": "battery", "name": "cells", "rating_w": 120e3, "capacity_wh": 50e3}
    scenario = plant(probes[2], inputs={}, outputs={"y": "cells.p_w"}, parameters={"u": 7e3})
    twin = Twin(scenario, overrides={"inverters.inv1.dc": {"devices": [battery]}})
    assert (set_point(twin, "cells.manual_w"), set_point(twin, "cells.is_manual")) == (7e3, 1)


def test_attacks_reach_its_inputs_and_its_outputs(probes):
    attacks = [
        {"type": "replacement", "sensor": "raw", "channels": "v_v", "value": 50, "at_s": 0.01},
        {"type": "denial", "inverter": "inv1", "at_s": 0.005, "until_s": 0.0205},
        {
            "type": "forged_command",
            "inverter": "inv1",
            "q_var": -1e3,
            "at_s": 0.03,
            "for_s": 0.0105,
        },
    ]
    twin = Twin(plant(probes[2], {"attacks": attacks}, parameters={"gain": 100}))
    q_var = by_step(twin, 900)[[300, 500, 700, 899]]
    assert q_var == pytest.approx([40e3, 5e3, -1e3, 5e3], rel=0.03)


def test_outputs_take_the_command_link_as_commands_from_python_do(probes):
    link = {"commands": {"delay_s": 3.3e-3, "rate_hz": 400}}
    scenario = plant(probes[2], link, outputs={"clock": "inv1.q_var"})
    ours, twin, wanted = by_step(Twin(scenario), 400), Twin(scenario | {"fmus": None}), []
    for k in range(20):
        twin.command({"inv1.q_var": (k + 1) * 1e-3})
        wanted += list(by_step(twin, 20))
    np.testing.assert_allclose(ours, wanted)


def test_a_lossy_link_drops_its_share_and_never_reorders(probes):
    def arrivals(**link):
        scenario = plant(probes[2], {"commands": link}, outputs={"clock": "inv1.q_var"})
        clock = by_step(Twin(scenario), 8000)
        assert (np.diff(clock) >= 0).all()
        steps = np.flatnonzero(np.diff(clock)) + 1
        return steps * STEP_S - (clock[steps] - 1e-3)

    assert len(arrivals(loss_pu=0.3)) == pytest.approx(0.7 * 400, abs=30)
    ages_s = arrivals(delay_s=2e-3, jitter_s=4e-3)
    assert 2e-3 <= ages_s.min() < 2.2e-3 and 5e-3 < ages_s.max() <= 6.05e-3


@pytest.mark.parametrize("kind", [3, "global"])
def test_each_lane_has_an_instance_of_its_own(probes, kind):
    scenario = plant(probes[kind], parameters={"gain": {"uniform": [-50, 50]}, "lag_s": 0.02})
    runs = gridtwin.simulate_many(scenario, 11, workers=2)
    for seed in (0, 5, 10):
        same(runs[seed], gridtwin.simulate(scenario, seed))


@pytest.mark.parametrize("kind", [2, 3, "global"])
def test_forks_and_pickles_have_the_same_future_and_leave_the_original_alone(probes, kind):
    scenario = plant(probes[kind], {"commands": {"delay_s": 4e-3}})
    twin = Twin(scenario)
    twin.advance(0.0123)
    other, fork, stored = twin.fork(), twin.fork(), pickle.dumps(twin)
    other.tamper({"raw.v_v": -300})
    other.advance(0.05)
    del twin
    for copy in (fork, pickle.loads(stored)):
        copy.advance(0.1 - 0.0123)
        same(copy.recording(), gridtwin.simulate(scenario))
    assert set_point(other) < 0.4 * set_point(fork)


def test_an_fmu_that_cannot_save_its_state_refuses_a_fork_by_name(probes):
    twin = Twin(plant(probes["plain"]))
    with pytest.raises(InputError, match=r"cannot be forked.*plain\.fmu"):
        twin.fork()
    twin.advance(0.05)
    assert set_point(twin) > 30e3


def test_it_runs_on_through_an_event_that_rebuilds_the_circuit(probes):
    twin = Twin(plant(probes["plain"], outputs={"clock": "inv1.q_var"}))
    twin.advance(0.01)
    twin.apply({"type": "trip", "inverter": "inv4"})
    twin.advance(0.01)
    assert set_point(twin) == pytest.approx(0.021)


def test_an_environment_starts_each_episode_with_a_new_instance(probes):
    def episodes(gain):
        fmu = {"file": str(probes[2]), "outputs": {"y": "inv1.f_hz"}}
        fmu["parameters"] = {"u": 50, "gain": gain, "fail_at": 0.015}
        scenario = {"extends": "island_control", "fmus": [fmu]}
        envs = gymnasium.make_vec("gridtwin.envs:gridtwin/Control-v0", 3, scenario=scenario)
        actions = np.zeros(envs.action_space.shape, np.float32)
        for _ in range(2):
            envs.reset(seed=1)
            yield [envs.step(actions)[0] for _ in range(10)]

    (first, second), (other, _) = episodes(1), episodes(1.01)
    np.testing.assert_array_equal(first, second)
    assert not np.allclose(first, other)


def test_workers_are_sent_the_file_and_the_permission(probes):
    scenario = plant(probes[3])
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        (run,) = gridtwin.simulate_many(scenario, 1, cluster=pool)
    same(run, gridtwin.simulate(scenario))


@pytest.mark.parametrize(
    ("version", "how", "cause"),
    [
        (2, 0, "its output y is NaN"),
        (2, 2, r"its step returned the status discard \(the solver gave up\)"),
        (3, 3, r"its step returned the status error \(the solver gave up\)"),
        (3, 4, "the status fatal"),
        (3, -1, "asked to end"),
    ],
)
def test_a_failure_ends_the_run_with_the_name_and_time_and_keeps_the_recording(
    probes, version, how, cause
):
    twin = Twin(plant(probes[version], parameters={"fail_at": 0.042, "how": how}))
    for _ in range(2):
        with pytest.raises(
            DivergenceError, match=rf"probe{version}\.fmu failed at 0.042 s.*{cause}"
        ):
            twin.advance(0.1)
    table = twin.recording().to_pandas()
    assert table.t_s.iloc[-1] == pytest.approx(0.042) and table.notna().all(axis=None)


def test_a_warning_is_no_failure(probes):
    assert (
        gridtwin.simulate(plant(probes[2], parameters={"fail_at": 0, "how": 1})).duration_s == 0.1
    )


def test_a_set_point_out_of_its_range_ends_the_run(probes):
    assert bounds_of("droop_pu") == (1e-4, 1) and bounds_of("v_pu")[0] > 0
    with pytest.raises(DivergenceError, match=r"at 0 s.*y is 2\.5, which inv1\.v_pu cannot take"):
        gridtwin.simulate(
            plant(probes[2], inputs={}, outputs={"y": "inv1.v_pu"}, parameters={"u": 2.5})
        )


def test_commands_need_code_and_keep_what_a_failed_run_recorded(cli, tmp_path):
    marker = tmp_path / "loaded"
    mark = f'__attribute__((constructor)) void mark() {{ fopen("{marker}", "w"); }}'
    (header := tmp_path / "mark.h").write_text(f"#include <stdio.h>\n{mark}")
    build_probe(tmp_path / "own.fmu", 2, SAVES, "-include", header)
    scenario = plant("own.fmu", parameters={"fail_at": {"uniform": [0.04, 0.05]}})
    scenario["expect"] = [{"signal": "raw.v_v", "min": 300}]
    (tmp_path / "own.yaml").write_text(json.dumps(scenario))
    code, _, errors = cli("run", "own.yaml")
    assert (code, marker.exists()) == (2, False) and "--code own.fmu" in errors
    code, _, errors = cli("run", "own.yaml", "--code", "own.fmu", "--out", "run.csv")
    assert (code, marker.exists()) == (1, True) and "own.fmu failed at 0.04" in errors
    assert 0.04 <= pd.read_csv("run.csv").t_s.iloc[-1] <= 0.05
    code, output, _ = cli("test", "own.yaml", "--code", "own.fmu")
    assert code == 1 and "a failure of the FMU own.fmu (its output y is NaN" in output
    with ZipFile("own.fmu", "a") as fmu:
        fmu.writestr("resources/new", "")
    assert cli("run", "own.yaml")[0] == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"inputs": {"uu": "raw.v_v"}}, r"fmus\[0\].inputs.uu: .* has no input 'uu'"),
        ({"inputs": {"y": "raw.v_v"}}, "has no input 'y'"),
        ({"inputs": {"u": "raw.volts"}}, "has no channel 'volts'"),
        ({"inputs": {"array_u": "raw.v_v"}}, "has 3 elements, not 1"),
        ({"outputs": {"y": "inv1.ma_pu"}}, "inv1 takes no ma_pu"),
        ({"outputs": {"y": "inv1.p_w", "clock": "inv1.p_w"}}, "by another output"),
        ({"outputs": {}}, "outputs"),
        ({"parameters": {"how": 1.5}}, "should be a whole number"),
        ({"parameters": {"u": 1}}, "also stands under inputs"),
        ({"parameters": {"lag_s": -1}}, r"fails at 0 s: .* for lag_s .*\(a lag is positive\)"),
        ({"scales": {"gain": 2}}, "not among its inputs and outputs"),
        ({"interval_s": 1e-9}, "shorten step_s"),
        ({"file": "absent.fmu"}, "cannot read"),
    ],
)
def test_a_wrong_entry_is_refused_with_its_place(probes, change, message):
    with pytest.raises(InputError, match=message):
        Twin(plant(**{"file": probes[3]} | change))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"2.0"', '"1.0"', "export it for FMI 2 or 3"),
        ("CoSimulation", "ModelExchange", "no interface for co-simulation"),
        ("</ModelVariables>", "", "is damaged"),
        ("linux64", "win64", "it is for win64"),
        ("ELF", "", "its library cannot be loaded"),
        ('guid="probe"', 'guid="other"', "could not be instantiated"),
        ("modelDescription.xml", "other.xml", "no zip file with a modelDescription.xml"),
    ],
)
def test_a_file_that_cannot_be_used_says_why(probes, tmp_path, old, new, message):
    path = shutil.copy(probes[2], tmp_path / "bad.fmu")
    with ZipFile(probes[2]) as good, ZipFile(path, "w") as bad:
        for name in good.namelist():
            bad.writestr(
                name.replace(old, new), good.read(name).replace(old.encode(), new.encode())
            )
    with pytest.raises(InputError, match=rf"bad\.fmu.*{message}"):
        Twin(plant(path), code=path)
