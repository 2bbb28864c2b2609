"""Bad input exits with 2, and names the file, the line and the cause."""

import json
import pickle
from pathlib import Path

import pandapower as pp
import pytest
from helpers import two_buses

GOOD = """\
version: 1
network: net.json
duration_s: 0.1
inverters:
  - name: inv
    bus: 1
    rating_va: 1e5
sensors:
  - {name: s, line: 0}
events:
  - {type: short_circuit, at_s: 0.05, bus: far}
"""


@pytest.fixture
def refusal(cli):
    def run(text=GOOD, net=None, *options):
        if not Path("net.json").exists():
            pp.to_json(net or two_buses(load_va=1e4 + 0j), "net.json")
        Path("s.yaml").write_text(text)
        code, output, errors = cli("run", "s.yaml", *options)
        assert (code, output) == (2, "")
        assert len(errors.splitlines()) == 1
        return errors

    return run


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("rating_va", "ratng_va", 7, "unknown key; did you mean 'rating_va'?"),
        ("duration_s", "duration", 3, "did you mean 'duration_s'?"),
        ("at_s", "ats", 11, "did you mean 'at_s'?"),
        ("    bus: 1\n", "    bus: 1\n    bus: 0\n", 7, 'repeated (duplicate) key "bus"'),
        ("bus: 1", "bus: 17", 6, "unknown bus 17"),
        ("bus: 1", "bus: {choice: [0, 1, 17]}", 6, "unknown bus 17"),
        ("bus: far", "bus: Far", 11, "did you mean 'far'?"),
        ("1e5", "-1e5", 7, "should be greater than or equal to 1"),
        ("1e5", "{uniform: [-1, 1e5]}", 7, "should be greater than or equal to 1"),
        ("1e5", "1e20", 7, "limited to 1e+15"),
        ("1e5\n", "1e5\n    droop_pu: 5\n", 8, "less than or equal to 1"),
        ("line: 0}", "line: 0, delay_s: 100}", 9, "less than or equal to 60"),
        ("1e5", "{uniform: [2, 1]}", 7, "low end"),
        ("1e5", "100 kVA", 7, "plain number"),
        ("1e5", "true", 7, "needs a number"),
        ("1e5", ".nan", 7, "finite"),
        ("    rating_va: 1e5\n", "", 5, "needs the key rating_va"),
        ("1e5\n", "1e5\n    p_w: 2e5\n", 5, "above its limit"),
        ("1e5\n", "1e5\n    dc_v: 500\n", 8, "needs a dc_v of at least"),
        ("at_s: 0.05", "at_s: 3", 11, "is 3, after the run ends (duration_s: 0.1)"),
        ("at_s: 0.05", "at_s: 0.05, until_s: 0.01", 11, "not after at_s"),
        ("bus: far", "bus: far, phases: ax", 11, "from 'abcg'"),
        ("bus: far", "bus: far, line: 0", 11, "cannot stand beside"),
        ("short_circuit", "shortcircuit", 11, "did you mean 'short_circuit'?"),
        ("line: 0}", "line: 0, rate_hz: 1e5}", 9, "shorten step_s"),
        ("line: 0}", "load: 0, bus: 0}", 9, "does not touch"),
        ("line: 0}", "line: 0}\n  - {name: s, bus: 0}", 10, "used twice"),
        ("line: 0}", "line: 0", 10, "expected"),
        ("version: 1", "version: 2", 1, "reads version 1"),
        ("version: 1", "extends: s.yaml", 1, "extends itself"),
        ("version: 1", "extends: four_inverter", 1, "did you mean 'four_inverters'?"),
        ("net.json", "missing.json", 2, "No such file"),
        ("net.json", "case33", 2, "did you mean 'case33bw'?"),
        ("duration_s: 0.1", "duration_s: 1e6", 3, "GB of memory"),
        ("duration_s: 0.1", "step_s: 1e-3", 3, "too long for inv"),
    ],
)
def test_scenario_mistakes(refusal, old, new, line, cause):
    message = refusal(GOOD.replace(old, new))
    assert f"s.yaml:{line}: " in message
    assert cause in message


def changed(table, column, value):
    net = two_buses(load_va=1e4 + 0j)
    net[table][column] = value
    return net


def with_element(create, *arguments, **options):
    net = two_buses()
    create(net, *arguments, name="odd one", **options)
    return net


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: changed("load", "p_mw", 500.0), "power flow does not converge"),
        (lambda: changed("line", "r_ohm_per_km", float("nan")), "line 0: r_ohm_per_km is missing"),
        (lambda: with_element(pp.create_gen, 0, 0.01, 1.02), "same bus at different voltages"),
        (lambda: changed("line", "length_km", -1.0), "cannot be negative"),
        (lambda: changed("load", "bus", 9), "its bus 9 is not in the bus table"),
        (
            lambda: with_element(pp.create_dcline, 0, 1, 0.01, 1, 0, 1, 1),
            "dcline 0 (odd one): cannot be modelled",
        ),
        (
            lambda: with_element(pp.create_svc, 1, 1, -10, 1, 140),
            "svc 0 (odd one): cannot be modelled",
        ),
        (
            lambda: with_element(pp.create_impedance, 0, 1, 0.1, 0.1, 1, rtf_pu=0.2),
            "differs by direction",
        ),
    ],
)
def test_network_mistakes(refusal, build, cause):
    message = refusal(GOOD, build())
    assert "s.yaml:2: " in message
    assert cause in message


def test_a_follower_alone_is_no_source(refusal):
    text = GOOD.replace("1e5\n", "1e5\n    control: grid_following\n")
    assert "island with no source" in refusal(text, two_buses(has_grid=False))


def test_an_error_in_a_base_file_names_that_file(refusal):
    Path("base.yaml").write_text(GOOD.replace("bus: 1", "bus: 17"))
    assert "base.yaml:6: " in refusal("extends: base.yaml\ninverters: [{name: inv, p_w: 1}]\n")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--set", "inverters.inv.rating_va=-1"], "--set inverters.inv.rating_va: "),
        (["--set", "inverters.other.p_w=1"], "no item 'other'"),
        (["--set", "duration_s"], "key=value"),
        (["--out", "run.xlsx"], "must end in"),
        (["--out", "nowhere/run.csv"], "folder that exists"),
    ],
)
def test_option_mistakes(refusal, options, cause):
    assert cause in refusal(GOOD, None, *options)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "a: !!python/object/apply:os.mkdir [ran]",
        "a: " + "[" * 5000,
        "#" * 2_000_000,
        "a0: &a0 [x, x]\n"
        + "".join(f"a{k + 1}: &a{k + 1} [{f'*a{k}, ' * 9}]\n" for k in range(12)),
        "a: &a [*a]",
    ],
    ids=["empty", "code", "deep", "large", "aliases", "circular"],
)
def test_unreasonable_yaml_is_refused(refusal, text):
    assert "s.yaml" in refusal(text)
    assert not Path("ran").exists()


@pytest.mark.parametrize("where", ["top", "entry", "cell", "path", "controller"])
def test_a_network_file_never_runs_code_or_reads_other_files(where, cli, refusal, monkeypatch):
    Path("planted.py").write_text("open('ran', 'w')")
    monkeypatch.syspath_prepend(Path.cwd())
    call = {"_module": "planted", "_class": "Thing", "_object": "{}"}
    saved = json.loads(pp.to_json(two_buses()))
    content = saved["_object"]
    table = json.dumps({"columns": ["object"], "index": [0], "data": [[call]]})
    if where == "top":
        saved |= {"_module": "planted"}
    elif where == "entry":
        content["name"] = call
    elif where == "path":
        Path("bus.json").write_text(content["bus"]["_object"])
        content["bus"]["_object"] = str(Path("bus.json").resolve())
    else:
        content["controller" if where == "controller" else "load"]["_object"] = table
    Path("net.json").write_text(json.dumps(saved))
    if where == "controller":
        Path("s.yaml").write_text(GOOD)
        code, output, _ = cli("run", "s.yaml")
        assert code == 0
        assert "controllers are not run" in output
    else:
        assert "net.json" in refusal()
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("net.p", pickle.dumps({}), "a pickle can run code"),
        ("net.json", pickle.dumps({}), "not a network"),
        ("net.json", b'{"bus": ', "net.json:1: not valid JSON"),
        ("net.json", b"[1, 2]", "not a network"),
        ("net.json", b"{}", "no bus table"),
    ],
)
def test_other_files_are_not_networks(refusal, name, content, cause):
    Path(name).write_bytes(content)
    assert cause in refusal(GOOD.replace("net.json", name))
