"""Reading OpenDSS scripts: as people write them, and safely."""

import re
import shutil
from pathlib import Path

import feeder_checks as dss
import pytest

import gridtwin
from gridtwin.twin.io.dss_script import script_files
from gridtwin.twin.network.opendss import engine
from gridtwin.twin.network.reading import read_network
from gridtwin.twin.parallel.payload import Opened, opened_reply, pack
from gridtwin.twin.simulation.template import ScenarioTemplate
from gridtwin.twin.simulation.writing import write_scenario

SMALL = """New Circuit.small basekv=12.47
New Line.l1 bus1=sourcebus bus2=7 r1=0.3 x1=0.6 length=2
New Load.a bus1=7 kv=12.47 kw=900
Set voltagebases=[12.47]
Calcv
"""


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(text, **others):
        for name, content in (others | {"main.dss": text}).items():
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_network("main.dss", Path())

    return read


def rows(network):
    return [row.values for row in network.rows(*network.tables)]


@pytest.mark.parametrize(
    "text",
    [
        SMALL.upper().replace("\n", "\r\n").encode("utf-8-sig"),
        f"! \xe9t\xe9\n/* New Load.b bus1=7\nkw=5 */\n\n{SMALL}// New Load.c".encode("cp1252"),
        SMALL.replace(" r1=0.3 x1=0.6", "\n~ r1 = 0.3, 0.6 ! ohms\nmore"),
        SMALL.replace("kw=900", "kw=5\nLoad.a.kw=(30 30 *)"),
        "var @power=900\n" + SMALL.replace("=900", "=@power").replace("length", "len"),
        "Redirect PARTS\\Small\nSolve\nPlot profile\nBuscoords lost.csv",
    ],
)
def test_a_script_as_people_write_it_gives_the_same_network(read, text):
    clean = rows(read(SMALL))
    assert rows(read(text, **{"parts/small.DSS": SMALL})) == clean


@pytest.mark.parametrize(
    "lines",
    [
        "Export voltages\nSave circuit dir=out\nShow voltages\nDump\nexp currents c.csv",
        "Set tracecontrol=yes recorder=yes querylog=yes demandinterval=yes datapath=out\nSolve",
        "New Generator.g bus1=7 kv=12.47 kw=10 debugt=yes\nSolve mode=daily number=2",
        "New Generator.g bus1=7 kv=12.47 kw=10 dutystart=0 yes\nSolve",
        "New Loadshape.s npts=2 mult=[1 2] action=dblsave\n~ a=sng",
        "New EnergyMeter.m line.l1 1 save\nSolve\nEnergyMeter.m.action=zonedump",
        "DOScmd touch made\nCD ..\nFileedit main.dss\nAlignFile main.dss",
    ],
)
def test_reading_writes_nothing(read, tmp_path, lines):
    assert read(SMALL + lines).find("bus", 7)
    assert list(tmp_path.iterdir()) == [tmp_path / "main.dss"]
    assert Path.cwd() == tmp_path


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (
            "New Generator.g bus1=7 usermodel=own.so",
            r"main.dss:6: generator.g .* usermodel is a library",
        ),
        ("New Generator.g bus1=7\n~ D=1 own.so", r"main.dss:7: .* usermodel is a library"),
        ("New Generator.g bus1=7\nBatchEdit Generator..* shaftm=x", "shaftmodel is a library"),
        (
            "var @key=dynadll\nvar @all=own.so\nNew Storage.s bus1=7 dynad=@all",
            "dynadll is a library",
        ),
        ("New Isource.i bus1=7 amps=5", "isource.i cannot be modelled"),
        (
            "New Load.n bus1=7.1.4 phases=1 kv=7.2\nNew Reactor.r phases=1 bus1=7.4 r=1",
            "load.n .* neutral",
        ),
        ("Open Line.l1 2 1", "line.l1 .* only some of its conductors"),
        ("New Line.l2 bus1=7 bus2=8 lenght=3", "main.dss:6: 'lenght' is no property .* 'length'"),
        ("New Line.l2 bus1=7 bus2=8 linecode=lost", "main.dss:6: .*lost"),
        ("Redirect lost.dss", "main.dss:6: lost.dss: no such file"),
        ("Redirect main.dss", "redirect more than 20 deep"),
        ("New Loadshape.s npts=2e9", "npts is '2e9'"),
        ("New Loadshape.s mult=(file=.)", "no such file"),
        ("Solve\n" * 300, "at most 200 times"),
        ("Clear", "defines no circuit"),
        ("Load.a.kw=1e7 vminpu=0 vlowpu=0", "no solution"),
    ],
)
def test_what_cannot_be_read_is_named(read, lines, message):
    with pytest.raises(gridtwin.InputError, match=message):
        read(SMALL + lines)


def test_every_property_that_could_write_or_load_is_known():
    """A new release of the engine may bring another."""
    names = {name for kind in engine._vocabulary()[3] for name in engine.property_names(kind)}
    suspect = {x for x in names if re.search(r"dll|trace|save|action|\wmodel|file|log$|map", x)}
    reading = {
        "csvfile",
        "pqcsvfile",
        "sngfile",
        "dblfile",
        "earthmodel",
        "controlmodel",
        "eventlog",
    }
    assert suspect - reading == {*engine._LIBRARIES, *engine._WRITING}


def test_controls_that_do_not_run_are_noted(read):
    text = SMALL + "New Capacitor.c bus1=7 kv=12.47 kvar=300\n"
    text += "New CapControl.k capacitor=c element=line.l1 type=current ctratio=1 on=900 off=800"
    network = read(text)
    assert not network.find("shunt", "C").in_service
    assert network.notes == ["The run starts from, but does not go on with, capcontrol.k."]


def test_a_changed_part_is_read_again(read):
    powers = [
        read("Redirect part.dss", **{"part.dss": SMALL.replace("900", kw)})
        .find("load", "a")
        .number("p_mw")
        for kw in ("900", "800")
    ]
    assert powers == pytest.approx([0.9, 0.8])


def test_a_worker_gets_every_file_of_a_feeder(tmp_path):
    (tmp_path / "own/parts").mkdir(parents=True)
    (tmp_path / "own/parts/small.dss").write_text(
        SMALL + "New Loadshape.s mult=(file=../shape.csv)"
    )
    (tmp_path / "own/shape.csv").write_text("1\n2\n")
    (master := tmp_path / "own/master.dss").write_text("Compile parts/Small.dss")
    assert len(script_files(master)) == 3
    template = ScenarioTemplate({"network": str(master)})
    packed = pack(lambda seed: len(template.draw(seed).network.tables["bus"]), with_files=True)
    shutil.rmtree(tmp_path / "own")
    assert opened_reply(Opened(packed).reply(0)) == 2


FEEDERS = {
    "ieee/13Bus/IEEE13Nodeckt.dss": ("675", "ag"),
    "ieee/37Bus/ieee37.dss": ("724", "ag"),
    "ieee/123Bus/IEEE123Master.dss": ("610", "bc"),
    "ieee/4Bus-DY-Bal/4Bus-DY-Bal.DSS": ("n4", "bcg"),
    "ieee/4Bus-OYOD-UnBal/4bus-OYOD-UnBal.dss": ("sd_unbal_oy_od_3", "ag"),
    "ieee/4Bus-YD-Bal/4Bus-YD-Bal.DSS": ("n3", "ag"),
    "ieee/4Bus-YY-Bal/4Bus-YY-Bal.DSS": ("n3", "abcg"),
    "epri/K1/Master_NoPV.dss": ("10580377", "bg"),
}


@pytest.mark.outside
@pytest.mark.parametrize("name", FEEDERS)
def test_published_feeders_match_opendss(outside_data, name):
    path = outside_data / "data" / "feeders" / name
    assert dss.steady_error_pu(path) < 1e-5
    assert dss.fault_error(path, *FEEDERS[name]) < 0.01


@pytest.mark.parametrize("name", ["ieee13_microgrid", "main.yaml"])
def test_a_per_phase_network_is_written_beside_a_scenario_and_read_back(read, name):
    read(SMALL)
    Path("main.yaml").write_text("{version: 1, network: main.dss, duration_s: 0.1}")
    network = (template := ScenarioTemplate(name)).whole_network(0)
    write_scenario(template.document, 0, network, True, Path("copy.yaml"))
    lines = [x.rows("line") for x in (network, ScenarioTemplate("copy.yaml").whole_network(0))]
    before, after = ([row.phase_data.conductors for row in x] for x in lines)
    assert before and before == after
