"""The scenario format: random values, extends, overrides and its schema."""

import json

import jsonschema
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML
from scipy import stats

import gridtwin
from gridtwin.twin.scenario.document import built_in_scenarios, load_document
from gridtwin.twin.simulation.json_schema import json_schema
from gridtwin.twin.simulation.template import ScenarioTemplate


def draws(value, n=2000):
    template = ScenarioTemplate("four_inverters", {"inverters.inv1.p_w": value})
    return np.array([template.draw(seed).scenario.inverters[0].p_w for seed in range(n)])


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"uniform": [10, 30]}, stats.uniform(10, 20)),
        ({"log_uniform": [1, 1000]}, stats.loguniform(1, 1000)),
        ({"normal": [5, 2]}, stats.norm(5, 2)),
    ],
)
def test_continuous_distributions(value, expected):
    assert stats.kstest(draws(value), expected.cdf).pvalue > 0.01


@pytest.mark.parametrize("value", [{"integer": [1, 3]}, {"choice": [1, 2, {"uniform": [3, 3]}]}])
def test_discrete_distributions(value):
    values, counts = np.unique(draws(value), return_counts=True)
    assert values.tolist() == [1, 2, 3]
    assert stats.chisquare(counts).pvalue > 0.01


def test_a_distribution_inside_a_choice_is_drawn_apart_from_it():
    values = draws({"choice": [{"uniform": [0, 1]}, 5]})
    assert stats.kstest(values[values < 5], "uniform").pvalue > 0.01


def test_adding_a_part_leaves_the_other_draws_alone():
    tree = load_document("four_inverters").tree | {"network": "case33bw", "loads": []}
    units = [unit | {"bus": 3} for unit in tree["inverters"]]
    scenario = tree | {"inverters": units, "sensors": []}
    added = scenario | {"inverters": [units[0] | {"name": "first"}, *units]}
    assert (
        ScenarioTemplate(added).draw(9).scenario.inverters[1:]
        == ScenarioTemplate(scenario).draw(9).scenario.inverters
    )


def test_extends_merges_by_name_and_finds_files_beside_their_scenario(tmp_path):
    (tmp_path / "base").mkdir()
    (tmp_path / "base" / "net.json").write_bytes(
        built_in_scenarios()["four_inverters"].with_suffix(".json").read_bytes()
    )
    (tmp_path / "base" / "base.yaml").write_text(
        "network: net.json\n"
        "inverters: [{name: a, bus: 1, rating_va: 5e4, p_w: {uniform: [1, 2]},\n"
        "             filter: {l_h: 1e-3}}]\n"
        "events: [{type: phase_jump, angle_deg: 5}]\n"
    )
    (tmp_path / "child.yaml").write_text(
        "extends: base/base.yaml\n"
        "inverters:\n"
        "  - {name: b, bus: 2, rating_va: 6e4}\n"
        "  - {name: a, p_w: {choice: [7]}, filter: {r_ohm: 0.1}}\n"
        "events: [{type: grid_sag, v_pu: 0.9}]\n"
    )
    scenario = gridtwin.Twin(tmp_path / "child.yaml").scenario
    a, b = scenario.inverters
    assert (a.rating_va, a.p_w, a.filter.l_h, a.filter.r_ohm, b.name) == (5e4, 7, 1e-3, 0.1, "b")
    assert [event.type for event in scenario.events] == ["grid_sag"]


def test_overrides_reach_any_value_and_leave_the_source_alone():
    source = {"extends": "open_switch", "duration_s": 0.3}
    overrides = {
        "inverters.inv3.filter.type": "l",
        "inverters[0].p_w": np.float64(1e3),
        "events.0.at_s": 0.25,
        "attacks.0": {"type": "replacement", "sensor": "pcc"},
    }
    scenario = gridtwin.Twin(source, overrides=overrides).scenario
    assert (scenario.inverters[2].filter.type, scenario.inverters[0].p_w) == ("l", 1e3)
    assert (scenario.events[0].at_s, len(scenario.attacks)) == (0.25, 1)
    assert source == {"extends": "open_switch", "duration_s": 0.3}
    assert gridtwin.Twin(source).scenario.events[0].at_s == 0.1


TYPED = """\
extends: four_inverters
duration_s: 0.05
inverters:
  - {name: inv1, control: grid_following, p_w: 5e4}
events:
  - {type: short_circuit, at_s: 0.01, bus: 2, phases: ag}
  - {type: open_switch, at_s: 0.02, inverter: inv1, switches: [a+, b-]}
"""


@pytest.mark.parametrize(
    "content",
    [
        TYPED.encode("utf-8-sig"),
        TYPED.encode("utf-16"),
        TYPED.replace("bus: 2", "bus: '2'").replace("5e4", "{uniform: ['5e4', '5e4']}").encode(),
        TYPED.replace("\n", "\r\n").encode(),
        f"# Title\n---\n{TYPED}attacks:\n\n".encode(),
        TYPED.replace("grid_following", "Grid-Following").replace("short_c", "Short_C").encode(),
        TYPED.replace("ag}", "A-G}")
        .replace("[a+, b-]", "'S1, S6'")
        .replace("5e4", "'50000'")
        .encode(),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_run(content, tmp_path):
    (tmp_path / "clean.yaml").write_text(TYPED)
    (tmp_path / "saved.yaml").write_bytes(content)
    clean, saved = (
        gridtwin.simulate(tmp_path / f"{n}.yaml").to_pandas() for n in ("clean", "saved")
    )
    assert saved.equals(clean)


@pytest.mark.parametrize("name", built_in_scenarios())
def test_built_in_scenarios_fit_the_schema_and_pass(name, cli):
    jsonschema.validate(YAML(typ="safe").load(built_in_scenarios()[name]), json_schema())
    code, output, _ = cli("run", name, "--json")
    assert (code, json.loads(output)["passed"]) == (0, True)
    assert name in cli("list")[1]


@pytest.mark.parametrize(
    "change",
    [
        {"duraton_s": 1},
        {"duration_s": {"uniform": [1]}},
        {"inverters": [{"name": "a", "rating_va": -1}]},
    ],
)
def test_the_schema_rejects_mistakes(change):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"network": "case9"} | change, json_schema())


def places(tree, key=""):
    children = (
        tree.items()
        if isinstance(tree, dict)
        else enumerate(tree)
        if isinstance(tree, list)
        else ()
    )
    return [key, *(place for k, child in children for place in places(child, f"{key}.{k}"))]


SCALARS = st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=4)
JUNK = st.recursive(
    SCALARS,
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["uniform", "choice", "name", "type", "bus"]), inner, max_size=2
        )
    ),
    max_leaves=3,
)


@pytest.mark.parametrize("name", ["islanding", "open_switch", "hess_step", "three_ders_transition"])
@given(data=st.data())
def test_any_value_anywhere_runs_or_is_refused_cleanly(name, data):
    for _ in range(8):
        key = data.draw(st.sampled_from(places(load_document(name).tree)[1:]))
        try:
            twin = gridtwin.Twin(name, overrides={key: data.draw(JUNK)})
            twin.advance(0.01)
        except gridtwin.InputError as error:
            assert str(error).startswith(("--set", str(built_in_scenarios()[name].parent)))
        else:
            assert np.isfinite(twin.recording().to_pandas().to_numpy()).all()
