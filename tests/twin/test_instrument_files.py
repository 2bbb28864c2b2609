"""Records from MATLAB, LabVIEW, Excel and oscilloscopes."""

import re
import struct
import zlib
from datetime import datetime, timedelta
from zipfile import ZIP_DEFLATED, ZipFile

import h5py
import numpy as np
import pytest
from instrument_files import add_object, save_mat, save_tdms, save_workbook
from numpy.testing import assert_allclose, assert_array_equal

import gridtwin
from gridtwin import InputError, read_recording
from gridtwin.twin.io import workbook
from gridtwin.twin.io.tables import DataTable

CURRENTS = ["ia_a", "ib_a", "ic_a"]
T = np.arange(40) / 2000
X = np.cos(100 * np.pi * T[:, None] - np.arange(3) * 2 * np.pi / 3)
WAVEFORM = {"wf_increment": 5e-4, "unit_string": "Amps"}


def logged(time, *signals):
    return {"time": time, "signals": [{"values": x, "label": name} for name, x in signals]}


def assert_is_the_record(record):
    assert_allclose(record.read_all(CURRENTS).T, X, atol=1e-12)
    assert_allclose(record.t_s, T, atol=1e-12)


@pytest.mark.parametrize("version", ["6", "7", "7.3"])
@pytest.mark.parametrize(
    ("variables", "channels"),
    [
        ({"t": T + 2, "Ia": X[:, :1], "Ib": X[:, 1], "Ic": X[:, 2], "gains": (1, 2, 3)}, None),
        ({"tout": T[:, None], "Iabc": X, "Ts": 5e-4, "title": "Bench 2"}, None),
        ({"out": {"tout": T, "yout": X.T}}, "ia_a=yout.1,ib_a=yout.2,ic_a=yout.3"),
        ({"ans": np.vstack([T, X.T])}, "ia_a=ans.2,ib_a=ans.3,ic_a=ans.4"),
        ({"Iabc": np.column_stack([T, X]), "tout": T}, None),
        ({"Iabc": logged(T, ("", X)), "tout": np.arange(7.0)}, None),
        ({"scope": logged(T, ("speed", T), ("<Iabc>", X.T[:, None, :]))}, None),
        ({"scope": logged(np.zeros(0), ("Iabc", X)), "tout": T}, None),
        ({"Iabc": logged(np.insert(T, 9, T[9]), ("", np.insert(X, 9, 7, axis=0)))}, None),
    ],
)
def test_a_mat_file_reads_the_same_however_it_was_logged(tmp_path, variables, channels, version):
    assert_is_the_record(read_recording(save_mat(tmp_path / "a.mat", variables, version), channels))


def test_a_mat_file_of_version_4_without_times_takes_a_rate(tmp_path):
    path = save_mat(tmp_path / "a.MAT", {"Iabc": X}, "4")
    assert_is_the_record(read_recording(path, rate_hz=2000))
    with pytest.raises(InputError, match="has no column of times"):
        read_recording(path)


def test_signals_with_different_times_are_chosen_by_name(tmp_path):
    variables = {
        "Iabc": logged(T, ("", X)),
        "Vabc": logged(T, ("", X)),
        "P": logged(2 * T, ("", T)),
    }
    path = save_mat(tmp_path / "a.mat", variables)
    with pytest.raises(InputError, match=r"several tables.*'Iabc,Vabc', 'P'"):
        read_recording(path)
    assert len(read_recording(path, table="Iabc,Vabc").signals) == 6
    assert read_recording(path, table="P").rate_hz == pytest.approx(1000)


@pytest.mark.parametrize("version", ["7", "7.3"])
def test_matlab_objects_are_named_with_their_conversion(tmp_path, version):
    add_object(path := save_mat(tmp_path / "a.mat", {"tout": T}, version), "amps", "timeseries")
    with pytest.raises(InputError, match=r"amps is a MATLAB timeseries object.*amps\.Time"):
        read_recording(path)
    add_object(save_mat(path, {"tout": T, "Iabc": X}, version), "logsout", "Dataset")
    assert "logsout is of the class Dataset, and is left out." in read_recording(path).notes


def test_tdms_channels_have_their_times_units_and_scales(tmp_path):
    scale = {"NI_Number_Of_Scales": 1, "NI_Scale[0]_Scale_Type": "Linear"}
    scale |= {"NI_Scale[0]_Linear_Slope": 0.5, "NI_Scale[0]_Linear_Y_Intercept": 1.0}
    channels = [
        ("Currents", "Ia", X[:, 0], WAVEFORM),
        ("Currents", "Ib", 1e3 * X[:, 1], WAVEFORM | {"unit_string": "mA"}),
        ("Currents", "Ic", 2 * (X[:, 2] - 1), WAVEFORM | scale),
    ]
    path = save_tdms(tmp_path / "a.tdms", *channels)
    assert_is_the_record(record := read_recording(path))
    assert record.labels["ib_a"] == "Ib"
    path.write_bytes(path.read_bytes()[:-24])
    with pytest.raises(InputError, match="cut short"):
        read_recording(path)
    save_tdms(path, *channels, ("Slow", "Heat", T, {"wf_increment": 1.0}))
    with pytest.raises(InputError, match="choose from 'Currents', 'Slow'"):
        read_recording(path)
    assert_is_the_record(read_recording(path, table="Currents"))
    save_tdms(path, ("G", "Ia", T, WAVEFORM | scale | {"NI_Scale[0]_Scale_Type": "Custom"}))
    with pytest.raises(InputError, match="cannot be scaled"):
        read_recording(path)


def test_a_tdms_channel_of_times_outranks_the_default_increment(tmp_path):
    stamps = np.datetime64("2026-01-02T10:00:00") + (T * 1e6).round().astype("timedelta64[us]")
    for name, times, about in (("Time", 1e3 * T, {"unit_string": "ms"}), ("Timestamp", stamps, {})):
        channels = [
            ("G", f"I{k}", x, {"wf_increment": 1.0}) for k, x in zip("abc", X.T, strict=True)
        ]
        path = save_tdms(tmp_path / "a.tdms", ("G", name, times, about), *channels)
        assert_allclose(read_recording(path).t_s, T, atol=2e-6)


def test_a_sheet_is_laid_out_like_a_csv_file(tmp_path):
    rows = [["Bench 2"], [], [None, "Time", "Ia", "Ib", "Ic"], [None, "ms", "A", "A", "A"]]
    rows += [[None, 1e3 * t, *x] for t, x in zip(T, X, strict=True)]
    path = save_workbook(tmp_path / "a.xlsx", Setup=[["Gain", 3]], Data=rows)
    assert_is_the_record(read_recording(path))
    rows[9][3] = "broken"
    save_workbook(path, First=rows, Second=rows[:9])
    with pytest.raises(InputError, match=r"several tables.*First, Second"):
        read_recording(path)
    with pytest.raises(InputError, match=r"a\.xlsx:10: Ib A is 'broken'"):
        read_recording(path, table="First")


def test_a_spaced_prefix_or_a_dash_for_a_unit_keeps_the_scale(tmp_path):
    rows = [["t_s", "Ia [k A]", "Ib [kA]"], ["s", "-", "-"], [0, 1, 2], [1e-3, 3, 4]]
    record = read_recording(save_workbook(tmp_path / "a.xlsx", S=rows))
    assert record.read_all(CURRENTS[:2]).tolist() == [[1e3, 3e3], [2e3, 4e3]]


def test_a_stored_number_is_never_taken_for_thousands(tmp_path):
    path = save_workbook(tmp_path / "a.xlsx", S=[["x", "y"], [1.234, "1,5"], [2.345, "2,5"]])
    assert DataTable(path).to_pandas().to_numpy().tolist() == [[1.234, 1.5], [2.345, 2.5]]


def test_profiles_and_playback_take_these_formats(tmp_path):
    noon = datetime(2026, 6, 1, 12)
    day = [["When", "Load [kW]"], *([noon + timedelta(hours=k), 30] for k in range(3))]
    t_s = np.arange(400) / 4000
    volts = 15.5e3 * np.cos(100 * np.pi * t_s[:, None] - np.arange(3) * 2 * np.pi / 3)
    book = save_workbook(tmp_path / "a.xlsx", Winter=day[:2], Summer=day)
    mat = save_mat(tmp_path / "a.mat", {"Vabc": logged(t_s, ("", volts)), "P": logged(T, ("", T))})
    run = gridtwin.simulate(
        {
            "network": "create_cigre_network_lv",
            "duration_s": 0.06,
            "grids": [{"recording": str(mat), "table": "Vabc"}],
            "profiles": [{"load": 1, "file": str(book), "table": "Summer"}],
            "sensors": [{"name": "grid", "bus": 0}, {"name": "house", "load": 1}],
        }
    )
    assert run.read("grid.v_v", truth=True)[-1] == pytest.approx(15.5e3 * 1.5**0.5, rel=2e-3)
    assert run.read("house.p_w", truth=True)[-1] == pytest.approx(30e3, rel=1e-2)


RAMP = list(range(6))
TEK = ["Record Length,6,Points", "Sample Interval,2e-3,s", "Source,{},", "Vertical Units,{},"]
TEK += [",,"] * 2


@pytest.mark.parametrize(
    "text",
    [
        "X,CH1,CH2,Start,Increment,\nSequence,Volt,mV,-6e-3,2e-3\n"
        + "".join(f"{k},{k},{-1000 * k},\n" for k in RAMP),
        "X;CH1;CH2;Start;Increment\n;Volt;Volt;0;0,002\n" + "".join(f";{k};{-k}\n" for k in RAMP),
        "CH1V,CH2V,t0 =-6e-3, tInc = 2e-3,\n" + "".join(f"{k},{-k},,\n" for k in RAMP),
        "".join(
            f"{row.format('CH1' if k == 2 else 'Volts')},{k / 500},{k},,"
            f"{row.format('CH2' if k == 2 else 'V')},{k / 500},{-k},\n"
            for k, row in enumerate(TEK)
        ),
    ],
)
def test_an_oscilloscopes_settings_give_its_rate_and_channels(tmp_path, text):
    (path := tmp_path / "scope.csv").write_text(text)
    record = read_recording(path, "va_v=CH1,vb_v=CH2")
    assert record.labels == {"va_v": "CH1", "vb_v": "CH2"}
    assert_allclose(record.read_all(["va_v", "vb_v"]), [RAMP, np.negative(RAMP)])
    assert record.rate_hz == pytest.approx(500)


def stamped(tmp_path, t_s, form):
    (path := tmp_path / "a.csv").write_text("t_s,x\n" + "".join(f"{t:{form}},1\n" for t in t_s))
    return read_recording(path)


@pytest.mark.parametrize(
    ("rate_hz", "start_s", "form"),
    [
        (31_250, 1, ".5e"),
        (12_800, 0.99, ".4e"),
        (960, 0, ".3f"),
        (7680, -0.01, ".6f"),
        (25_600, 0, ".4f"),  # so coarse that stamps repeat
        (4800, 1.7e9, ".6f"),
        (1 / 3e-5, 0, ".4f"),
    ],
)
def test_rounded_stamps_give_the_true_rate(tmp_path, rate_hz, start_s, form):
    record = stamped(tmp_path, start_s + np.arange(400) / rate_hz, form)
    assert record.rate_hz == pytest.approx(rate_hz, rel=1e-9)


@pytest.mark.parametrize(("rate_hz", "form"), [(1000, ".3f"), (500, ".3f"), (12_800, ".5f")])
def test_a_lost_sample_is_not_taken_for_rounding(tmp_path, rate_hz, form):
    t_s = np.delete(np.arange(300), 150) / rate_hz
    assert_allclose(stamped(tmp_path, t_s, form).t_s, t_s, atol=1e-12)


def test_uneven_times_are_kept(tmp_path):
    t_s = np.cumsum(np.random.default_rng(0).integers(50, 150, 200)) / 1e6
    assert_array_equal(stamped(tmp_path, t_s, ".6f").t_s, t_s - t_s[0])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.wfm", b"", "Tektronix, Rigol or Keysight waveform.*export it as CSV"),
        ("a.bin", b"RG01\xff\xfe", "Rigol"),
        ("a.xls", b"", r"save it as \.xlsx"),
        ("a.csv", b"PK\x03\x04\xff", r"name it \.xlsx"),
        ("a.xlsx", b"\xd0\xcf\x11\xe0", "encrypted"),
        ("a.mat", b"# Created by Octave 9", "save -v7"),
        ("a.tdms", b"t,x\n" * 20, "is damaged, or is not a TDMS file"),
    ],
)
def test_another_format_is_named_with_a_way_to_convert_it(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_recording(tmp_path / name)


def test_a_damaged_mat_file_is_read_or_refused(tmp_path):
    path = save_mat(tmp_path / "a.mat", {"s": logged(T[:4], ("Iabc", X[:4]))}, "6")
    content, refused = path.read_bytes(), 0
    for k in range(128, len(content), 4):
        path.write_bytes(content[:k] + b"\x63" + content[k + 1 :])
        try:
            read_recording(path)
        except InputError:
            refused += 1
    assert refused > 40


def test_a_small_file_that_unpacks_to_too_much_is_refused(tmp_path, monkeypatch):
    path = save_mat(tmp_path / "a.mat", {})
    packed = zlib.compress(struct.pack("<II", 14, 2**31))
    path.write_bytes(path.read_bytes() + struct.pack("<II", 15, len(packed)) + packed)
    with pytest.raises(InputError, match="bytes when unpacked"):
        read_recording(path)
    with h5py.File(save_mat(path, {}, "7.3"), "r+") as file:
        file.create_dataset("x", (3, 10**9), float, chunks=True, compression="gzip")
    with pytest.raises(InputError, match="bytes when unpacked"):
        read_recording(path)
    with ZipFile(path := tmp_path / "a.xlsx", "w", ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", "<c></c>" * 2000)
    for limit, things in (("MOST_CELLS", "cells"), ("LARGEST_UNPACKED_BYTES", "bytes")):
        monkeypatch.setattr(workbook, limit, 1000)
        with pytest.raises(InputError, match=re.escape(f"more than 1,000 {things}")):
            read_recording(path)


def test_a_mat_file_cannot_draw_on_another_file(tmp_path):
    other = save_mat(tmp_path / "other.mat", {"x": T}, "7.3")
    with h5py.File(path := save_mat(tmp_path / "a.mat", {"t": T}, "7.3"), "r+") as file:
        file["x"] = h5py.ExternalLink(other, "x")
    with pytest.raises(InputError, match="links to other data"):
        read_recording(path)
