"""Reading tables and COMTRADE records, and writing COMTRADE."""

import json
import struct

import comtrade
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pyarrow import parquet

import gridtwin
from gridtwin.twin.io.reading import read_recording
from gridtwin.twin.io.tables import DataTable

CURRENTS = ["ia_a", "ib_a", "ic_a"]
CLEAN = [[1.5, -2, 1250], [2.5, -3, 0.5], [3.5, 0, -3.5]]


def saved(tmp_path, text, name="record.csv"):
    (tmp_path / name).write_text(text, encoding="utf-8", newline="")
    return tmp_path / name


@pytest.mark.parametrize(
    "text",
    [
        "t_s,ia_a,ib_a,ic_a\n0,1.5,-2,1250\n0.001,2.5,-3,0.5\n0.002,3.5,0,-3.5\n",
        "# t_s, ia_a, ib_a, ic_a\n0, 1.5, -2, 1250\n0.001, 2.5, -3, 0.5\n0.002, 3.5, 0, -3.5",
        "Source,1,2,3\nSecond,Ampere,Ampere,Ampere\n0,1.5,-2,1250\n+1.0E-3,2.5,-3,0.5\n"
        "+2.0E-3,3.5,0,-3.5\n",
        "\ufeffBench 2\r\n\r\nTime (ms);IL1 [A];IL2 [A];IL3 [A]\r\n5;1,5;-2;1.250\r\n;;;\r\n"
        "6;2,5;-3;0,5\r\n7;3,5;0;-3,5\r\n",
        "Record Length,3\nInterval,1e-3\nTIME,I_u,I_v,I_w\n-0.001,1.5,-2,1250\n0,2.5,-3,.5\n"
        "# marker\n0.001,3.5,0,-3.5\n",
        "time\tPhase C current\tPhase B current\tPhase A current\ns\tkA\tA\tmA\n"
        "0\t1.25\t-2\t1500\n1e-3\t5e-4\t-3\t2500\n2e-3\t-0.0035\t0\t3500\nMean\t0\t0\t0\n",
        ',at,current_a,current_b,current_c,state\n0,2026-01-02 10:00:00,1.5,-2,"1,250.0",ok\n'
        "1,2026-01-02 10:00:00.001,2.5,-3,0.5,ok\n2,2026-01-02 10:00:00.002,3.5,0,-3.5,bad\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    record = read_recording(saved(tmp_path, text))
    assert_allclose(record.to_pandas()[CURRENTS], CLEAN)
    assert_allclose(record.times("ia_a"), [0, 1e-3, 2e-3], atol=1e-12)


@given(
    st.lists(st.lists(st.floats(-1e9, 1e9), min_size=2, max_size=2), min_size=1, max_size=6),
    st.sampled_from([(",", "."), (";", ","), ("\t", ","), (";", "."), ("|", ".")]),
    st.sampled_from(["", "A title\n", "Saved 2026-01-02\n\n"]),
)
def test_a_labelled_table_keeps_its_numbers_and_labels(tmp_path, rows, marks, title):
    frame = pd.DataFrame(rows, columns=["x", "y"]).assign(label="a+ b-")
    text = frame.to_csv(sep=marks[0], decimal=marks[1], index=False, float_format="%.16e")
    assert DataTable(saved(tmp_path, title + text)).to_pandas().equals(frame)


def test_a_label_is_no_footer_and_numbers_may_be_headings(tmp_path):
    table = DataTable(saved(tmp_path, "grade,0,1,2\naverage,5,6,7\nNone,1,2,3\naverage,4,4,4\n"))
    assert table.headings == ["grade", "0", "1", "2"]
    assert table.cells(0) == ["average", "None", "average"]


SCOPE = "x,CH1,CH2,CH3\n0,1.5,2,1.25\n1,2.5,3,5e-4\n2,3.5,0,-0.0035\n"


def test_channels_can_be_chosen_reversed_and_given_a_unit(tmp_path):
    path = saved(tmp_path, SCOPE)
    record = read_recording(path, "t_ms=1, ia=ch1, ib_a=-CH2, ic_ka=4")
    assert_allclose(record.read_all(CURRENTS).T, CLEAN)
    assert record.rate_hz == pytest.approx(1000)
    listed = read_recording(path, ["CH3", "CH1", "CH2"], rate_hz=50)
    assert_allclose(listed.read_all(CURRENTS)[:, 0], [1.25, 1.5, 2])
    assert listed.duration_s == 0.04


@pytest.mark.parametrize(
    ("text", "channels", "message"),
    [
        (SCOPE, None, "has no column of times"),
        (SCOPE, "t_s=x", "no channel is recognised as ia_a; choose from CH1, CH2, CH3"),
        (SCOPE, "t_s=x,ia_a=CH7", "no single channel 'CH7'"),
        (SCOPE, "t_s=x,ix_a=CH1", "'ix_a' is not a signal"),
        (SCOPE, "t_s=x,ia_a=CH1,ib_a=2", "names 'CH1' twice"),
        ("Time,ia\n0,1\n1,2\n", None, "Time has no unit"),
        ("t_s,Ia,Ia2\n0,1,1\n1,2,2\n", None, "ia_a could be any of 'Ia', 'Ia2'"),
        ("t_s,I0,I1,I2\n0,1,1,1\n1,2,2,2\n", None, "no channel is recognised as ia_a"),
        ("t_s,ia_a\n0,1\n\n1,ovf\n2,3\n", None, r"record.csv:4: ia_a is 'ovf', not a number"),
        ("t_s,ia_a\n0,1\n1,2,5\n", None, r"record.csv:3: has more than the 2 cells"),
        ("t_s,ia_a\n0,1\n2,1\n1,1\n", None, r"record.csv:4: the time '1' is not one after"),
        ("t_s,ia_a\n#REF!,1\n1,1\n2,1\n", None, r"record.csv:2: t_s is '#REF!', not a time"),
        ("time,ia_a\n46024.41,1\n46024.41001,1\n", None, "time has no unit"),
        ("t_s,ia_a\n0,1\n", None, "fewer than two samples"),
        ("t_s,ia_a\n", None, "no rows of numbers"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(tmp_path, text, channels, message):
    with pytest.raises(gridtwin.InputError, match=message):
        read_recording(saved(tmp_path, text), channels).read("ia_a")


def test_parquet_may_hold_dates_but_no_newer_version(tmp_path):
    stamps = pd.date_range("2026-01-02", periods=3, freq="250us", tz="UTC")
    frame = pd.DataFrame(CLEAN, index=stamps, columns=["Ia", "Ib", "Ic"])
    frame.to_parquet(path := tmp_path / "x.parquet")
    assert_allclose(read_recording(path).to_pandas(), np.c_[[0, 25e-5, 5e-4], CLEAN])
    newer = {"gridtwin": json.dumps({"version": 2})}
    parquet.write_table(pa.table(frame).replace_schema_metadata(newer), path)
    with pytest.raises(gridtwin.InputError, match=r"has version 2.*upgrade gridtwin"):
        read_recording(path)


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".cfg", ".CFG"])
@pytest.mark.parametrize("rate_hz", [1000, 1500])
def test_our_own_files_read_back(tmp_path, suffix, rate_hz):
    overrides = {"sensors.pcc.rate_hz": rate_hz, "sensors.pcc.noise_pu": 0.01}
    run = gridtwin.simulate("open_switch", overrides=overrides)
    run.save(path := tmp_path / f"run{suffix}")
    record = read_recording(path, "inv2")
    assert record.signals == run.signals
    for truth in (False, True):
        assert_allclose(record.to_pandas(truth), run.to_pandas(truth), rtol=1e-7, atol=1e-9)
    assert_array_equal(record.read("ia_a"), record.read("inv2.ia_a"))
    with pytest.raises(gridtwin.InputError, match=r"any of 'pcc.ia_a', 'inv2.ia_a'"):
        read_recording(path).read("ia_a")


@pytest.mark.parametrize("options", [[], ["--stream"]])
def test_the_comtrade_package_reads_our_output(cli, options):
    assert cli("run", "open_switch", "--out", "x.cfg", *options)[0] == 0
    theirs, run = comtrade.load("x.cfg"), gridtwin.simulate("open_switch")
    k = theirs.analog_channel_ids.index("inv2.ib_a")
    channel = theirs.cfg.analog_channels[k]
    assert (theirs.frequency, channel.ph, channel.uu) == (50, "B", "A")
    assert_allclose(theirs.analog[k], run.read("inv2.ib_a"), rtol=1e-6)
    assert_allclose(theirs.time, run.times("inv2"), rtol=1e-6)


COUNTS = np.array([[-1, 7], [100, -8], [2000, 9], [-30, 10]])


def relay(tmp_path, year="1999", kind="ASCII", rates="1\n1000,4", stamps=(0, 1, 2, 3), cff=False):
    """Write a secondary current and a voltage in kV, with time stamps in ms."""
    old = year == ""
    ratios = ["", ""] if old else [",400,5,S", ",1,1,P"]
    cfg = (
        f"Gen\xe8ve,relay{',' * (not old)}{year}\n3,2A,1D\n"
        f"1,Feeder,A,,A,0.01,0.5,0,-32767,32767{ratios[0]}\n"
        f"2,UL1,,,kV,0.1,0,0,-32767,32767{ratios[1]}\n1,Trip,,,0\n50\n{rates}\n"
        f"01/02/2020,10:00:00.000000\n01/02/2020,10:00:00.002000\n{kind}\n{'' if old else 1000}\n"
    ).encode("latin-1")
    rows = [(k + 1, t * (1000 if old else 1), *COUNTS[k], k > 1) for k, t in enumerate(stamps)]
    if code := {"BINARY": "h", "BINARY32": "i", "FLOAT32": "f"}.get(kind):
        dat = b"".join(struct.pack(f"<II2{code}H", *row) for row in rows)
    else:
        dat = (
            "".join(",".join(f"{x:6d}" for x in row) + "\r\n\r\n" for row in rows).encode()
            + b"\x1a"
        )
    if cff:
        mark = f"--- file type: HDR ---\n\n--- file type: DAT {kind}: {len(dat)} ---\n".encode()
        (tmp_path / "r.cff").write_bytes(b"--- file type: CFG ---\n" + cfg + mark + dat)
        return tmp_path / "r.cff"
    (tmp_path / "r.cfg").write_bytes(cfg)
    (tmp_path / "r.DAT").write_bytes(dat)
    return tmp_path / "r.cfg"


@pytest.mark.parametrize("kind", ["ASCII", "BINARY", "BINARY32", "FLOAT32"])
@pytest.mark.parametrize(("year", "cff"), [("", False), ("2000", False), ("2013", True)])
def test_comtrade_gives_primary_si_values(tmp_path, year, kind, cff):
    record = read_recording(relay(tmp_path, year, kind, cff=cff))
    amperes = (0.01 * COUNTS[:, 0] + 0.5) * (80 if year else 1)
    assert record.signals == ["ia_a", "UL1", "Trip"]
    assert_allclose(
        record.to_pandas().T, [np.arange(4) / 1e3, amperes, 100 * COUNTS[:, 1], [0, 0, 1, 1]]
    )
    assert (record.units["UL1"], record.trigger_s, record.f_hz) == ("V", 0.002, 50)


@pytest.mark.parametrize(
    ("year", "kind"),
    [("", "ASCII"), ("", "BINARY"), ("1999", "ASCII"), ("1999", "BINARY"), ("2013", "BINARY32")],
)
def test_missing_comtrade_samples_are_those_that_the_package_finds(tmp_path, year, kind):
    path, data = relay(tmp_path, year, kind), tmp_path / "r.DAT"
    first = int(COUNTS[0, 0])
    own, missing = {
        "ASCII": (b",%d," % first, b",99999," if year else b",,"),
        "BINARY": (struct.pack("<h", first), b"\0\x80"),
        "BINARY32": (struct.pack("<i", first), b"\0\0\0\x80"),
    }[kind]
    text = data.read_bytes()
    if kind == "ASCII":
        text = text.replace(b" ", b"").replace(b"\r\n\r\n", b"\n").replace(own, missing, 1)
    else:
        text = text[:8] + missing + text[8 + len(own) :]
    data.write_bytes(text)
    ours = read_recording(path).read("ia_a")
    theirs = comtrade.load(str(path), str(data), encoding="latin-1", ignore_warnings=True).analog[0]
    assert np.isnan(ours[0]) == bool(year or kind == "ASCII")
    assert_allclose(ours[:1], np.multiply(theirs[:1], 80 if year else 1), rtol=1e-6)


@pytest.mark.parametrize(
    ("rates", "stamps", "expected_ms"),
    [
        ("0\n0,4", (5, 6, 8, 11), [0, 1, 3, 6]),
        ("2\n1000,2\n250,4", (0, 0, 0, 0), [0, 1, 5, 9]),
        ("1\n1000,4", (0, 1, 900, 901), [0, 1, 900, 901]),
        ("1\n1000,4", (0, 50, 100, 150), [0, 1, 2, 3]),
    ],
)
def test_comtrade_times_follow_rates_stamps_and_pauses(tmp_path, rates, stamps, expected_ms):
    record = read_recording(relay(tmp_path, "1997", "BINARY", rates, stamps))
    assert_allclose(1e3 * record.t_s, expected_ms)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stamps": (0, 1, 2)}, "truncated: holds 3 of the 4 samples"),
        ({"kind": "BINARY", "rates": "1\n1000,4000000000"}, "truncated: holds 4 of"),
        ({"rates": "1\nfast,4"}, "line 8 of its configuration, 'fast,4'"),
        ({"rates": "0\n0,4", "stamps": (0, 1, 1, 2)}, "stamp of sample 3 does not rise"),
        ({"kind": "XML"}, "the data's type is 'XML'"),
    ],
)
def test_damaged_comtrade_is_refused_with_its_cause(tmp_path, options, message):
    with pytest.raises(gridtwin.InputError, match=f"r.cfg: .*{message}"):
        read_recording(relay(tmp_path, **options))


@given(st.sampled_from(["ASCII", "BINARY"]), st.integers(0, 330), st.binary(max_size=3))
def test_no_damage_gives_a_traceback(tmp_path, kind, at, junk):
    path = relay(tmp_path, "2013", kind, cff=True)
    whole = path.read_bytes()
    path.write_bytes(whole[:at] + junk + whole[at + 3 :])
    try:
        assert np.all(np.diff(read_recording(path).to_pandas()["t_s"]) > 0)
    except gridtwin.InputError as error:
        assert str(error).startswith(str(path))


def own_numbers(path):
    """Return the primary values and the stamps in a record, without the comtrade package."""
    head = path.read_bytes()
    if path.suffix == ".cff":
        head, data = head.split(b"\n", 1)[1].split(b"--- file type: DAT")
        data = data.split(b"\n", 1)[1]
    else:
        data = path.with_suffix(".dat").read_bytes()
    lines = [line.split(",") for line in head.decode("latin-1").replace(" ", "").splitlines()]
    analog, status = int(lines[1][1][:-1]), int(lines[1][2][:-1])
    if ["ASCII"] in lines:
        rows = np.array([line.split(b",") for line in data.splitlines() if line.strip()], float)
    else:
        form = f"<II{analog}{'f' if ['float32'] in lines else 'h'}{-(-status // 16)}H"
        rows = np.array(list(struct.iter_unpack(form, data)))
    values = [
        (float(x[5]) * rows[:, 2 + k] + float(x[6]))
        * (float(x[10]) / float(x[11]) if x[-1] in "Ss" else 1)
        for k, x in enumerate(lines[2 : 2 + analog])
    ]
    return np.transpose(values), rows[:, 1] - rows[0, 1]


@pytest.mark.outside
@pytest.mark.parametrize(
    ("name", "tick_s", "within_s"),
    [
        ("cn_ascii_1991.cfg", 1e-6, 2e-6),
        ("cp1251_multirate_ascii.cfg", 1e-6, 3e-3),  # its stamps lose a fraction at each step
        ("real_1999_bin.cfg", 1e-6, 1e-6),  # its stamps are rounded to whole ticks
        ("sample_ascii.cff", 1e-6, 1e-6),
        ("sample_float32.cff", 1e-3, 1e-9),
        ("sample_iso8859-1_bin.cfg", 0.00756699591875076e-6, 1e-6),
    ],
)
def test_field_records_give_their_own_numbers(outside_data, name, tick_s, within_s):
    path = outside_data / "data" / "comtrade" / name
    (values, stamps), frame = own_numbers(path), read_recording(path).to_pandas()
    assert_allclose(frame.iloc[:, 1 : 1 + values.shape[1]], values, rtol=1e-12)
    assert_allclose(frame["t_s"], stamps * tick_s, atol=within_s)


@pytest.mark.outside
def test_an_excerpt_of_a_field_record_is_read_and_a_cut_one_refused(outside_data, tmp_path):
    folder = outside_data / "data" / "comtrade"
    excerpt = read_recording(folder / "cn_ascii_cff_2013.cff")
    assert excerpt.channels[0].values[0] == pytest.approx(-2611 * 0.007854353 * 127017 / 57.735)
    assert "announces 45,600 samples, but holds 186" in excerpt.notes[0]
    for suffix in (".cfg", ".dat"):
        whole = (folder / f"real_1999_bin{suffix}").read_bytes()
        (tmp_path / f"cut{suffix}").write_bytes(whole[:100_001])
    with pytest.raises(gridtwin.InputError, match="holds 1,562 of the 8,000 samples"):
        read_recording(tmp_path / "cut.cfg")
