"""Networks from Excel workbooks and MATPOWER cases, and taps that follow a characteristic."""

import json
import re

import numpy as np
import openpyxl
import pandapower as pp
import pandas as pd
import pytest
from helpers import bus_voltages_pu, errors_against_runpp
from pandapower.control import SplineCharacteristic
from pandapower.control.util.auxiliary import create_trafo_characteristic_object
from scipy.io import savemat
from typer.testing import CliRunner

import gridtwin
from gridtwin.cli import app
from gridtwin.twin.network.case_file import read_case
from gridtwin.twin.network.reading import read_network

BUS = np.array([
    [10, 3, 0, 0, 0, 0, 1, 1, 0, 110, 1, 1.1, 0.9],
    [20, 1, 12, 4, 0, 2, 1, 1, 0, 110, 1, 1.1, 0.9],
    [30, 1, 6, 2, 0.1, 0, 1, 1, 0, 20, 1, 1.1, 0.9],
    [7, 2, 1, 0.5, 0, 0, 1, 1, 0, 20, 1, 1.1, 0.9],
])  # fmt: skip
GEN = np.array([
    [10, 0, 0, 99, -99, 1.02, 100, 1, 99, 0],
    [7, 9, 0, 9, -9, 0.95, 10, 0, 9, 0],
    [7, 3, 0, 9, -9, 1.01, 10, 1, 9, 0],
])  # fmt: skip
BRANCH = np.array([
    [10, 20, 0.01, 0.05, 0.02, 0, 0, 0, 0, 0, 1],
    [30, 20, 0.01, 0.2, 0.01, 0, 0, 0, 1.04, 3, 1],  # tapped at its low voltage
    [30, 7, 0.1, 0.3, 0, 10, 0, 0, 0, 0, 1],
    [10, 7, 0.01, 0.4, 0, 0, 0, 0, 0, 0, 0],  # open, and between voltage levels
    [20, 7, 0.02, 0.5, -0.01, 20, 0, 0, 0.98, 0, 1],
])  # fmt: skip


def case_text(bus=BUS, branch=BRANCH, tail=""):
    def matrix(rows):
        return "[ % a remark\n" + "".join("\t".join(map(str, x)) + ";\n" for x in rows) + "];\n"

    return (
        "function mpc = mine\nmpc.version = '2';\nmpc.baseMVA = 100;\n"
        f"mpc.bus = {matrix(bus)}mpc.gen = {matrix(GEN)}mpc.branch = {matrix(branch)}"
        "mpc.bus_name = {'50% [a'; 'b'; 'c'; 'd'};\n%{\nmpc.baseMVA = 1;\n%}\n" + tail
    )


def matpower_injections(v):
    """The power into each bus, in MVA, by the branch model of MATPOWER's manual."""
    row = {number: k for k, number in enumerate(BUS[:, 0])}
    y_bus = np.diag(BUS[:, 4] + 1j * BUS[:, 5]) / 100
    for start, end, r, x, b, *_, tap, shift, _ in BRANCH[BRANCH[:, 10] > 0]:
        y, n = 1 / (r + 1j * x), (tap or 1) * np.exp(1j * np.radians(shift))
        own = y + 0.5j * b
        ends = [row[start], row[end]]
        y_bus[np.ix_(ends, ends)] += [[own / abs(n) ** 2, -y / n.conjugate()], [-y / n, own]]
    return 100 * v * (y_bus @ v).conjugate()


def in_ohms_and_kilowatts():
    bus, branch = BUS.copy(), BRANCH.copy()
    bus[:, 2:4] *= 1e3
    branch[:, 2:4] *= 121
    return case_text(
        bus,
        branch,
        "[PQ, PV, REF, NONE, BUS_I, BUS_TYPE, P, Q, GS, BS, BUS_AREA, VM, ...\n"
        "    VA, BASE_KV] = idx_bus;\ndefine_constants;\nVbase = mpc.bus(1, BASE_KV) * 1e3;\n"
        "mpc.branch(:, [BR_R BR_X]) = mpc.branch(:, [BR_R BR_X]) / (Vbase^2 / 1e8);\n"
        "mpc.bus(:, [P, Q]) = mpc.bus(:, [P, Q]) ./ 1e3;\n",
    )


@pytest.mark.parametrize("form", ["plain.m", "converted.m", "saved.mat"])
def test_a_matpower_case_solves_matpowers_equations(tmp_path, form):
    path = tmp_path / form
    if form == "saved.mat":
        savemat(path, {"mine": {"baseMVA": 100, "bus": BUS, "gen": GEN, "branch": BRANCH}})
    else:
        path.write_text(case_text() if form == "plain.m" else in_ohms_and_kilowatts())
    outline = pp.create_empty_network()
    pp.create_buses(outline, 4, BUS[:, 9], index=BUS[:, 0].astype(int) - 1)
    v = bus_voltages_pu(outline, str(path), duration_s=0.04)[1][:, 0]
    power = matpower_injections(v) + BUS[:, 2] + 1j * BUS[:, 3]
    assert np.abs([*power[1:3], power[3].real - 3]).max() < 1e-3
    assert abs(v[[0, 3]]) == pytest.approx([1.02, 1.01], abs=1e-6)
    assert read_network(form, tmp_path).find("bus", "7").element.key == 6


def test_a_case_may_give_its_frequency(tmp_path):
    (path := tmp_path / "case.m").write_text(case_text())
    assert "50 Hz is assumed" in read_network(path, tmp_path).notes[0]
    path.write_text(case_text(tail="mpc.f_hz = 60;"))
    assert read_network(path, tmp_path).f_hz == 60


@pytest.mark.parametrize(
    ("tail", "message"),
    [
        ("mpc = scale_load(2, mpc);", "line 26: `mpc = scale_load(2, mpc)` is more than data"),
        ("if 1\nmpc.baseMVA = 1;\nend", "savecase"),
        ("mpc.bus(9, 3) = 1;", "line 26"),
        ("mpc.baseMVA = 2^3^2;", "line 26"),
        ("mpc.gen = [1 2\n3];", "line 27: a row has 1 values"),
        ("mpc.gen = [1 2", "line 26: a bracket is not closed"),
        ("mpc.branch(2, 1) = 5;", "branch 2 is at bus 5, which is not there"),
        ("mpc.bus(2, 3) = NaN;", "bus(2, 3) is nan"),
        ("mpc.dcline = [10 20 1];", "dcline cannot be modelled"),
    ],
)
def test_a_case_that_needs_matlab_or_is_wrong_is_refused(tmp_path, tail, message):
    (tmp_path / "case.m").write_text(case_text(tail=tail))
    with pytest.raises(gridtwin.InputError, match=re.escape(message)):
        read_network("case.m", tmp_path)


def test_a_cases_arithmetic_is_matlabs():
    values = read_case("a = [1, 6/sqrt(4) ... b\n -Inf; 4 5 6], b = -2^2 + a(1, 2)\nreturn\nb = 0")
    assert values["a"].tolist() == [[1, 3, -np.inf], [4, 5, 6]]
    assert values["b"].item() == -1


def test_new_starts_from_a_case(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "case.m").write_text(case_text())
    assert CliRunner().invoke(app, ["new", "case.m", "--out", "plant.yaml"]).exit_code == 0
    assert 'bus: "20"' in (tmp_path / "plant.yaml").read_text()


def tapped_network(at_star_point=False):
    net = pp.create_empty_network(f_hz=60)
    high, middle, low, end = (pp.create_bus(net, kv, name=str(kv)) for kv in (110, 20, 10, 0.4))
    pp.create_ext_grid(net, high, max_p_mw=np.inf)
    kind = "63/25/38 MVA 110/20/10 kV"
    pp.create_transformer3w(
        net, high, middle, low, kind, tap_pos=2, tap_at_star_point=at_star_point
    )
    pp.create_transformer(net, middle, end, "0.63 MVA 20/0.4 kV", tap_pos=-1)
    pp.create_loads(net, [middle, low, end], [9, 20, 0.5], [2, 5, 0.1])
    pp.create_load(net, end, 0.3, in_service=False)
    net.user_pf_options = {"trafo_model": "pi"}
    return net


def with_tables(at_star_point):
    net = tapped_network(at_star_point)
    rows = [
        {"id_characteristic": 0, "step": -1, "vk_percent": 5.5, "vkr_percent": 1.4},
        {"id_characteristic": 1, "step": 2}
        | {f"vk_{side}_percent": vk for side, vk in (("hv", 11), ("mv", 9), ("lv", 12))}
        | {f"vkr_{side}_percent": 0.4 for side in ("hv", "mv", "lv")},
    ]
    steps = [
        row | {"step": row["step"] + k, "voltage_ratio": 1.02 + k / 50, "angle_deg": 1.5 + k}
        for row in rows
        for k in (-1, 0, 1)
    ]
    net["trafo_characteristic_table"] = pd.DataFrame(steps)
    for key, table in enumerate((net.trafo, net.trafo3w)):
        table["tap_dependency_table"], table["id_characteristic_table"] = True, key
    create_trafo_characteristic_object(net)
    return net


def with_splines():
    net = tapped_network()
    for table, column, values in (
        (net.trafo, "vk_percent", np.array([5, 6, 8.0])),
        (net.trafo3w, "vk_hv_percent", [9, 10.4, 13]),
    ):
        del table["tap_dependency_table"]
        table["tap_dependent_impedance"] = True
        table[f"{column}_characteristic"] = SplineCharacteristic(net, [-3, 0, 3], values).index
    return net


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    ("build", "suffix"),
    [
        (lambda: with_tables(False), ".json"),
        (lambda: with_tables(True), ".xlsx"),
        (with_splines, ".json"),
        (with_splines, ".xlsx"),
        (with_splines, None),
    ],
)
def test_a_saved_network_with_tap_characteristics_matches_runpp(tmp_path, build, suffix):
    net, path = build(), suffix and str(tmp_path / f"net{suffix}")
    if suffix:
        (pp.to_json if suffix == ".json" else pp.to_excel)(net, path)
    size, angle = errors_against_runpp(net, path, duration_s=0.05)
    assert size < 1e-6
    assert angle < 2e-4


@pytest.fixture(scope="module")
def workbook(tmp_path_factory):
    pp.to_excel(tapped_network(), path := tmp_path_factory.mktemp("excel") / "net.xlsx")
    return path


def edited(workbook, folder, sheet, column, value):
    book = openpyxl.load_workbook(workbook)
    headings = [cell.value for cell in book[sheet][1]]
    book[sheet].cell(2, headings.index(column) + 1).value = value
    book[sheet].cell(1, headings.index("in_service") + 1).value = "In Service"
    book.create_sheet("Remarks").append(["Checked on Monday"])
    book.save(folder / "edited.xlsx")
    return read_network("edited.xlsx", folder)


def test_a_workbook_may_be_edited_by_hand(workbook, tmp_path):
    assert (
        not edited(workbook, tmp_path, "load", "in_service", "false").tables["load"][0].in_service
    )


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("in_service", "no", "sheet load, row 2: in_service is 'no', not TRUE or FALSE"),
        ("q_mvar", "=1+1", "has no saved result"),
        (None, None, "sheet load, row 2: the first column is None"),
    ],
)
def test_an_unclear_cell_is_refused(workbook, tmp_path, column, value, message):
    with pytest.raises(gridtwin.InputError, match=message):
        edited(workbook, tmp_path, "load", column, value)


def test_a_workbook_imports_no_module_that_it_names(workbook, tmp_path, monkeypatch):
    (tmp_path / "named_module.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    cell = json.dumps({"_module": "named_module", "_class": "Thing", "_object": "{}"})
    assert len(edited(workbook, tmp_path, "bus", "geo", cell).tables["bus"]) == 4


@pytest.mark.parametrize(
    ("name", "message"),
    [("grid.raw", "psse2mpc"), ("grid.xls", "save it as .xlsx"), ("grid.xlsx", "is damaged")],
)
def test_another_format_is_named(tmp_path, name, message):
    (tmp_path / name).write_text("0, 100.0, 33")
    with pytest.raises(gridtwin.InputError, match=message):
        read_network(name, tmp_path)
