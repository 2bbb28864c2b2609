"""A user's own device, control law and attack work wherever a built-in one does."""

import ast
import multiprocessing
import pickle
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest
from local_cluster import LocalDask
from numpy.testing import assert_allclose, assert_array_equal
from plug_in_state import forgetting_plug_ins

import gridtwin
import gridtwin.plugins as gt
from gridtwin import InputError, Twin, attack_windows, simulate, simulate_many
from gridtwin.datasets.generation import drawn_cases, plan, recipe_for
from gridtwin.datasets.world.settings import World

ROOT = Path(__file__).parents[2]
EXAMPLES = sorted((ROOT / "examples" / "plugins").glob("*.py"))
SAG_S = 0.2
# One scenario with all of them, because each new set compiles the solver again.
ALL = {
    "version": 1,
    "extends": "four_inverters",
    "duration_s": 0.8,
    "inverters": [{"name": "inv1", "control": "virtual_oscillator"}],
    "statcoms": [{"name": "statcom", "bus": "site4", "rating_va": 400e3, "slope_pu": 0.02}],
    "sensors": [
        {"name": "bus", "device": "statcom"},
        {"name": "control", "device": "statcom", "side": "internal"},
        {"name": "inv1", "inverter": "inv1"},
    ],
    "events": [{"type": "grid_sag", "at_s": SAG_S, "v_pu": 0.98}],
    "attacks": [
        {"type": "smoothing", "sensor": "bus", "channels": ["v_v"], "at_s": 0.1, "time_s": 0.05},
        {"type": "ratchet", "sensor": "inv1", "channels": ["v_v"], "at_s": 0.1, "margin": 1},
    ],
    "expect": [],
}


@pytest.fixture(scope="module", autouse=True)
def _plug_ins(tmp_path_factory):
    page = (ROOT / "docs" / "studies" / "plugins.md").read_text(encoding="utf-8")
    source = re.search(r"```py\n(.*?)\nattack =", page, re.DOTALL)[1]
    (ratchet := tmp_path_factory.mktemp("code") / "ratchet.py").write_text(source)
    with forgetting_plug_ins():
        gridtwin.load_code([*(x for x in EXAMPLES if x.with_suffix(".yaml").exists()), ratchet])
        yield


@pytest.fixture(scope="module")
def alone():
    return simulate(ALL, seed=3)


def assert_same(found, wanted, share=0.0):
    for name in wanted.signals:
        for truth in (False, True):
            limit = share * wanted.full_scale_of(name)
            assert_allclose(
                found.read(name, truth), wanted.read(name, truth), 0, limit, err_msg=name
            )


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_is_short_and_imports_only_public_names(path):
    text = path.read_text(encoding="utf-8")
    assert len(text.splitlines()) < 100
    nodes = list(ast.walk(ast.parse(text)))
    modules = {x.name for node in nodes if isinstance(node, ast.Import) for x in node.names}
    modules |= {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    ours = {module for module in modules if module.startswith("gridtwin")}
    assert ours and ours <= {"gridtwin", "gridtwin.plugins", "gridtwin.envs"}


def test_they_start_settled(alone):
    before = alone.times("bus") < SAG_S
    for name in ("bus.q_var", "bus.p_w", "inv1.p_w", "inv1.q_var"):
        assert np.ptp(alone.read(name, True)[before]) < 1e-3 * alone.full_scale_of(name), name


def test_the_statcom_settles_on_its_slope(alone):
    v, q, iq = (alone.read(name, True) for name in ("bus.v_v", "bus.q_var", "control.iq_pu"))
    assert iq[-1] > 0.05
    assert (v[0] - v[-1]) / 400 == pytest.approx(0.02 * iq[-1], rel=0.02)
    assert q[-1] == pytest.approx(iq[-1] * 400e3 * v[-1] / 400, rel=0.01)


def test_the_attacks_remember(alone):
    times, true = alone.times("bus"), alone.read("bus.v_v", True)
    lagged, share = true.copy(), -np.expm1(-(times[1] - times[0]) / 0.05)
    for k in range(np.searchsorted(times, 0.1 - 1e-9) + 1, len(true)):
        lagged[k] = lagged[k - 1] + share * (true[k] - lagged[k - 1])
    assert_allclose(alone.read("bus.v_v"), lagged)
    during = alone.times("inv1") >= 0.1 - 1e-9
    highest = np.maximum.accumulate(alone.read("inv1.v_v", True)[during])
    assert_allclose(alone.read("inv1.v_v")[during], highest + 1)


def test_lanes_give_the_same_run(alone):
    assert_same(simulate_many(ALL, 8)[3], alone, 1e-7)


def test_a_fork_and_a_pickle_go_on_alike(alone):
    twin = Twin(ALL, seed=3)
    twin.advance(0.25)
    for copy in (twin.fork(), pickle.loads(pickle.dumps(twin)), twin):
        copy.advance(0.55)
        assert_same(copy.recording(), alone)


def test_a_device_takes_commands_and_its_own_events():
    twin = Twin(ALL, overrides={"events": [], "duration_s": 2.0})
    twin.command({"statcom.v_pu": 1.1})
    twin.advance(0.3)
    assert twin.read("control.iq_pu") == pytest.approx(1)
    twin.apply({"type": "derate", "device": "statcom", "limit_pu": 0.2, "for_s": 0.1})
    twin.advance(0.05)
    assert twin.read("control.iq_pu") == pytest.approx(0.2)
    twin.advance(0.3)
    assert twin.read("control.iq_pu") == pytest.approx(1)


def test_a_recording_of_them_is_saved(alone, tmp_path):
    alone.save(tmp_path / "run.parquet")
    stored = pd.read_parquet(tmp_path / "run.parquet")["control.iq_pu"].dropna()
    assert_array_equal(stored, alone.read("control.iq_pu"))


def test_the_operator_uses_the_sensor_of_a_device_and_raises_no_alarm():
    meters = [{"name": f"cable{k}", "line": f"cable{k}"} for k in range(1, 5)]
    twin = Twin(ALL | {"sensors": ALL["sensors"] + meters, "attacks": []})
    twin.advance(0.6)
    estimate = twin.estimate()
    assert not estimate.alarms
    assert "bus.v_v" in twin.estimator.signals


def test_the_report_shows_a_device_and_its_own_signals(alone, tmp_path):
    gridtwin.write_report(alone, tmp_path / "run.html")
    page = (tmp_path / "run.html").read_text(encoding="utf-8")
    assert all(
        text in page for text in ("sensor:bus", "device:", "Inside devices", "control.iq_pu")
    )
    assert "DC side" not in page


def test_an_environment_plays_them():
    env = gymnasium.make("gridtwin.envs:gridtwin/Control-v0", scenario=ALL)
    env.reset(seed=0)
    assert np.isfinite(env.step(0 * env.action_space.sample())[0]).all()


def test_workers_need_no_file(tmp_path):
    here = simulate_many(ALL, 8)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert_same(simulate_many(ALL, 8, cluster=pool)[3], here[3])
    with LocalDask(tmp_path) as dask:
        dask.add_workers()
        assert_same(simulate_many(ALL, 8, cluster=dask.client)[3], here[3])


SHIFT = """
from typing import Literal
import gridtwin.plugins as gt

GAIN = {gain}

def moved(value):
    return GAIN * value + {offset}

@gt.register_attack
class Shift(gt.ChannelAttack):
    type: Literal["shift"]

    @staticmethod
    def tamper(sample, numbers):
        return moved(sample.value)
"""


def test_an_edit_of_a_constant_or_a_called_function_is_compiled_afresh(tmp_path):
    for gain, offset in ((2.0, 0.0), (3.0, 0.0), (3.0, 1.0)):
        (path := tmp_path / "shift.py").write_text(SHIFT.format(gain=gain, offset=offset))
        gridtwin.load_code(path)
        attacked = attack_windows(np.ones((4, 1)), [{"type": "shift", "at_s": 0}], ["v_v"], 1000)
        assert_array_equal(attacked, np.full((4, 1), gain + offset))


def test_an_error_in_a_plain_function_reaches_the_caller():
    @gt.register_attack
    def broken(value, t_s, memory):
        return 1 / 0

    with pytest.raises(ZeroDivisionError):
        attack_windows(np.ones((4, 1)), [{"type": "broken", "at_s": 0}], ["v_v"], 1000)


def test_a_kernel_that_does_not_compile_names_its_plug_in():
    class LostState(gt.LawState):
        pass

    @gt.register_control_law
    class Lost(gt.ControlLaw):
        name, State = "lost", LostState

        @staticmethod
        def start(point):
            return {gt.InverterState.rotor: point.v}

        @staticmethod
        def step(state, unit, own, fed):
            return own.no_such_field

    with pytest.raises(InputError, match=r"(?s)Lost does not compile.*no_such.*_plug_ins"):
        simulate("four_inverters", overrides={"inverters.inv1.control": "lost"})


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ({"inverters.inv1.control": "virtual_osc"}, "virtual_oscillator"),
        ({"inverters.inv2.attraction_per_s": 3}, "inverters.*attraction_per_s.*unknown key"),
        ({"inverters.inv1.attraction_per_s": -3}, "inverters.*attraction_per_s"),
        ({"statcoms.0.bus": "nowhere"}, "statcoms.*bus"),
        ({"statcoms.0.name": "inv1"}, "used twice"),
        ({"statcons": []}, "statcoms"),
    ],
)
def test_their_keys_are_checked_like_any_other(overrides, cause):
    with pytest.raises(InputError, match=cause):
        simulate(ALL, overrides=overrides)


def test_a_built_in_name_cannot_be_taken():
    with pytest.raises(InputError, match="built-in attack is named 'bias'"):

        @gt.register_attack
        def bias(value, t_s, memory):
            return value


def test_a_recipes_world_sends_a_law_only_the_set_points_that_it_takes():
    settings = {"world": World.only(frequency_hz=0.5).model_dump(), "switches": False}
    recipe = recipe_for(plan(ALL, "general", settings=settings))
    events = [
        x for draw, *_ in drawn_cases(recipe, 0, range(8), True) for x in draw.scenario.events
    ]
    assert {x.inverter for x in events if getattr(x, "f_hz", None)} == {"inv2", "inv3", "inv4"}
