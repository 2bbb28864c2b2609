"""The scenario that `gridtwin new` writes is a good start for a user's own."""

import re
from pathlib import Path

import pandapower as pp
import pytest
from helpers import empty_network, two_buses
from ruamel.yaml import YAML


@pytest.mark.parametrize(
    ("names", "written"),
    [
        (["main", 'the "old" mill: #2'], 'the "old" mill: #2'),
        (["main", "0"], "0"),
        (["same", "same"], 1),
        (["main", "two\nlines"], 1),
        ([None, None], 1),
    ],
)
def test_a_bus_is_written_by_name_if_that_finds_it(cli, names, written):
    net = two_buses(load_va=3e4 + 1e4j)
    net.bus["name"] = names
    pp.to_json(net, "net.json")
    assert cli("new", "net.json")[0] == 0
    assert YAML(typ="safe").load(Path("net.yaml"))["inverters"][0]["bus"] == written


def test_its_suggested_expectation_holds_until_the_fault_is_left_on(cli):
    cli("new", "create_cigre_network_lv", "--out", "s.yaml")
    path = Path("s.yaml")
    path.write_text(re.sub(r"^# (expect:|  -)", r"\1", path.read_text(), flags=re.MULTILINE))
    assert cli("test", path)[0] == 0
    lasting = "events.0={type: short_circuit, at_s: 0.2, bus: Bus R1, r_ohm: 0.001}"
    assert cli("run", path, "--set", lasting)[0] == 1


@pytest.mark.parametrize("load_mw", [0.03, 30, 3000])
def test_it_runs_at_any_size_and_avoids_a_dead_part(cli, load_mw):
    net = empty_network()
    pp.create_buses(net, 2, 2.4 * load_mw**0.5)
    pp.create_ext_grid(net, 0)
    pp.create_loads(net, [0, 1], [load_mw, 2 * load_mw])
    pp.to_json(net, "net.json")
    assert cli("new", "net.json")[0] == 0
    unit = YAML(typ="safe").load(Path("net.yaml"))["inverters"][0]
    assert (unit["bus"], float(unit["rating_va"])) == (0, load_mw * 5e5)
    assert cli("run", "net.yaml")[0] == 0
