"""`gridtwin comply` passes sound inverters, and fails broken ones on the right test."""

import json
from pathlib import Path

import pandapower as pp
import pytest
from fmu_cases import build_example, build_probe
from helpers import empty_network

import gridtwin

RIDE_THROUGH = {
    f"{x}_ride_through" for x in ("low_voltage", "high_voltage", "frequency", "phase_jump")
}
FOR_ALL = RIDE_THROUGH | {"grid_strength"}
FORMING = FOR_ALL | {"phase_jump", "rocof", "loss_of_last_machine", "black_start"}
CLAIMED = FOR_ALL | {"voltage_trip", "frequency_trip", "anti_islanding"}
FOLLOWING = {"control": "grid_following"}


def plant(unit):
    return {"extends": "four_inverters", "inverters": [{"name": "inv1"} | unit]}


def coded(category=2, **keys):
    return FOLLOWING | {"grid_code": {"category": category} | keys}


def stages(low=(0.7, 10), high=(1.1, 2), under_hz=(-3.5, 0.16)):
    """Return category 2's default trips, but for what is given."""
    limits = [("v_pu", "below", *low), ("v_pu", "below", 0.45, 0.16), ("v_pu", "above", *high)]
    limits += [
        ("v_pu", "above", 1.2, 0.16),
        ("df_hz", "below", *under_hz),
        ("df_hz", "above", 2, 0.16),
    ]
    return [{"of": of, side: limit, "for_s": for_s} for of, side, limit, for_s in limits]


def named(result, status):
    return {name for name, found in result.statuses.items() if found == status}


def checks(result, test):
    return next(x["checks"] for x in result.to_dict()["tests"] if x["name"] == test)


@pytest.mark.parametrize(
    ("unit", "applying"),
    [
        ({"protection": True}, FORMING),
        ({"control": "droop"}, FORMING),
        (FOLLOWING, FOR_ALL),
        (coded(1), CLAIMED),
        (coded(3, volt_var=True, volt_watt=True), CLAIMED),
    ],
)
def test_default_inverters_pass_what_applies_to_them(unit, applying):
    result = gridtwin.comply(plant(unit))
    assert (named(result, "passed"), result.passed) == (applying, True)


def test_it_measures_the_clearing_times_of_a_60_hz_unit_behind_a_transformer():
    net = empty_network(60)
    pp.create_ext_grid(net, pp.create_bus(net, 12.47))
    unit = coded(trips=stages((0.7, 0.9), (1.1, 0.4))) | {"transformer": True}
    scenario = {"network": net, "inverters": [unit | {"name": "pv", "bus": 0, "rating_va": 2e6}]}
    found = checks(gridtwin.comply(scenario, only="voltage_trip"), "voltage_trip")
    times_s = [float(x["measured"].split()[0]) for x in found if "Clearing" in x["criterion"]]
    assert times_s == pytest.approx([0.9, 0.16, 0.4, 0.16], abs=0.02)


@pytest.mark.parametrize(
    ("unit", "failing"),
    [
        (coded(trips=stages(low=(0.7, 1))), "low_voltage_ride_through"),
        (coded(trips=stages(high=(1.1, 2.5))), "voltage_trip"),
        (coded(trips=stages(under_hz=(-2, 0.16))), "frequency_ride_through"),
        (coded(anti_islanding=False), "anti_islanding"),
        (FOLLOWING | {"pll_kp_per_s": 600, "pll_ki_per_s2": 2e5}, "grid_strength"),
        ({"virtual_x_pu": 0.9}, "phase_jump"),
    ],
)
def test_a_broken_inverter_fails_the_right_test_and_no_other(unit, failing):
    assert named(gridtwin.comply(plant(unit)), "failed") == {failing}


def test_a_momentary_cessation_is_not_taken_for_a_trip():
    trips = [{"of": "v_pu", "below": 0.88, "for_s": 21}]
    found = checks(
        gridtwin.comply(plant(coded(3, trips=trips)), only="voltage_trip"), "voltage_trip"
    )
    assert {x["case"] for x in found if not x["passed"]} == {"0.47 pu", "1.13 pu", "1.23 pu"}


def test_false_claims_fail():
    only = FORMING - FOR_ALL
    assert named(gridtwin.comply(plant(FOLLOWING), forming=True, only=only), "failed") == only
    assert not gridtwin.comply(plant({}), category=1, only="frequency_trip").passed


def test_the_example_fmu_passes(tmp_path):
    assert named(gridtwin.comply(build_example(tmp_path)), "passed") == FORMING


def test_an_fmu_that_fails_fails_only_the_cases_that_run_so_long(tmp_path):
    fmu = {"file": str(build_probe(tmp_path / "late.fmu", 2)), "interval_s": 0.01}
    fmu |= {"inputs": {"u": "site.v_v"}, "outputs": {"y": "inv1.q_var", "clock": "inv2.q_var"}}
    fmu["parameters"] = {"gain": 0, "fail_at": 6}
    scenario = plant(FOLLOWING) | {"fmus": [fmu], "sensors": [{"name": "site", "bus": "site1"}]}
    result = gridtwin.comply(scenario, only=(test := "low_voltage_ride_through"), code=fmu["file"])
    (failed,) = (x for x in checks(result, test) if not x["passed"])
    assert failed["case"] == "0.86 pu for 4.82 s" and "late.fmu failed at 6 s" in failed["measured"]
    result.write_report(tmp_path / "late.html")
    with pytest.raises(gridtwin.InputError, match=r"pcc\.v_v is not measured at inv1"):
        gridtwin.comply(scenario, overrides={"fmus.0.inputs.u": "pcc.v_v"})


def test_the_command_reports_each_criterion_and_exits_by_the_verdict(cli):
    words = "comply", "four_inverters", "--inverter", "inv3", "--only", "phase_jump"
    code, output, _ = cli(*words, "--set", "inverters.inv3.virtual_x_pu=1.5", "--out", "a.html")
    assert code == 1 and "phase_jump, +10°: Fall of power" in output and "no certificate" in output
    page = Path("a.html").read_text()
    assert all(x in page for x in ("no certificate", "FAIL", "AEMO", 'id="phase_jump_plot"'))
    code, output, _ = cli(*words, "--json")
    assert (code, json.loads(output)["inverter"]) == (0, "inv3")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--inverter", "inv9"], "no inverter is named 'inv9'"),
        (["--only", "blackstart"], "did you mean 'black_start'"),
        (["--set", "inverters=[]"], "has no inverter to test"),
        (["--set", "inverters.inv1.bridge=blocked"], "is blocked"),
        (
            ["--set", "inverters.0.phases=b", "--set", "inverters.0.control=grid_following"],
            "a single",
        ),
        (["--out", "a.csv"], "must end in .html"),
    ],
)
def test_bad_input_is_named(cli, words, message):
    code, _, errors = cli("comply", "four_inverters", *words)
    assert code == 2 and message in errors
