"""A seed gives the same run however it is computed."""

import copy
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import mismatch
from hypothesis import given
from hypothesis import strategies as st
from lane_checks import BUSY, WHEN, lane_mismatch

import gridtwin


def test_a_seed_is_the_same_alone_and_in_any_lane():
    assert lane_mismatch(BUSY) < 1e-9


def test_draws_of_different_structure_still_come_back_in_order():
    fault = {"type": "short_circuit", "at_s": 0.05, "line": {"integer": [0, 3]}, "r_ohm": 0.1}
    unit = {"name": "inv1", "control": {"choice": ["vsg", "grid_following"]}}
    scenario = {
        "extends": "four_inverters",
        "duration_s": 0.1,
        "events": [fault],
        "inverters": [unit],
    }
    assert lane_mismatch(scenario, n=30) < 1e-9


@pytest.mark.parametrize("network", ["example_multivoltage", "ieee_european_lv_asymmetric"])
def test_lanes_agree_on_large_networks(network):
    fault = {"type": "short_circuit", "at_s": WHEN, "for_s": 0.02, "bus": 45, "phases": "ab"}
    scenario = {"network": network, "duration_s": 0.15, "loads": [{"scale": {"uniform": [0.5, 1]}}]}
    assert lane_mismatch(scenario | {"events": [fault]}, n=4) < 1e-9


def test_lanes_agree_while_a_breaker_leaves_one_phase_floating():
    fault = {"type": "short_circuit", "at_s": 0.01, "line": 9, "phases": {"choice": ["ag", "bc"]}}
    scenario = {
        "network": "create_cigre_network_lv",
        "duration_s": 0.15,
        "loads": [{"scale": {"uniform": [0.3, 1]}}],
        "sensors": [{"name": "s", "line": 9}],
        "events": [fault, {"type": "breaker", "at_s": WHEN, "line": 9}],
    }
    assert lane_mismatch(scenario) < 1e-9


def test_another_seed_is_another_run():
    assert mismatch(gridtwin.simulate(BUSY, 1), gridtwin.simulate(BUSY, 2)) > 0.1


@given(
    seed=st.integers(0, 10**6),
    cuts=st.lists(st.floats(0, 0.25), max_size=12),
    slice_s=st.floats(2e-5, 3e-3),
)
def test_slicing_forking_and_pickling_change_nothing(seed, cuts, slice_s):
    twin, now = gridtwin.Twin(BUSY, seed), 0.0
    for k, cut in enumerate([*sorted(cuts), 0.25]):
        while k % 4 == 0 and now + slice_s < cut:
            twin.advance(slice_s)
            now += slice_s
        twin.advance(cut - now)
        now = cut
        twin = (twin.fork(), pickle.loads(pickle.dumps(twin)), copy.deepcopy(twin))[k % 3]
    assert mismatch(twin.recording(), gridtwin.simulate(BUSY, seed)) == 0


def test_a_fork_leaves_no_trace_on_its_parent():
    twin = gridtwin.Twin(BUSY, 3)
    twin.advance(0.09)
    fork = twin.fork()
    fork.command({"inv1.p_w": 0})
    fork.apply({"type": "load_step", "load": 0, "scale": 3, "for_s": 0.01})
    fork.apply({"type": "short_circuit", "line": 0})
    fork.apply({"type": "bias", "sensor": "pcc", "value": 9})
    fork.advance(0.16)
    twin.advance(0.16)
    assert mismatch(twin.recording(), gridtwin.simulate(BUSY, 3)) == 0
    assert mismatch(twin.recording(), fork.recording()) > 0.1


def test_the_kernel_cache_is_safe_across_processes_and_edits(tmp_path):
    """Two widths compiled apart load together, and edited or deleted files are noticed."""
    root = Path(__file__).parents[2]
    for folder in ("gridtwin", "twin", "scenarios"):
        shutil.copytree(
            root / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
    alone, wide = "g.simulate('open_switch', 2)", "g.simulate_many('open_switch', 8)[2]"

    def run(*calls):
        lines = [f"print({call}.read('inv2.ia_a')[-1].hex())" for call in calls]
        command = [sys.executable, "-c", "\n".join(["import gridtwin as g", *lines])]
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        result = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True
        )
        return result.stdout.split(), "Compiling" in result.stderr

    (first, was_compiled), (second, _) = run(alone), run(wide)
    assert was_compiled
    assert run(alone, wide) == (first + second, False)
    callee = tmp_path / "twin" / "components" / "inverter" / "controls" / "current_loop.py"
    callee.write_text(callee.read_text().replace("_FORWARD = 0.7", "_FORWARD = 0.6"))
    inverter = callee.parents[1]
    laws = (f"controls/{name}.py" for name in ("droop", "grid_following", "modulation"))
    for path in (*laws, "dc/flywheel.py", "../../attacks/ramp.py"):
        (inverter / path).unlink()
    assert run(alone)[0] != first
    for name, kind in (("scenarios/library/attack_ramp.yaml", "ramp"), ("hess_step", "flywheel")):
        with pytest.raises(subprocess.CalledProcessError) as failure:
            run(f"g.simulate({name!r})")
        assert f"'{kind}' is unknown" in failure.value.stderr
