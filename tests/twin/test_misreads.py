"""Files that could be read in two ways are read rightly, or refused with the cause."""

import struct
from functools import partial

import numpy as np
import pytest
from helpers import two_buses
from numpy.testing import assert_allclose

import gridtwin
from gridtwin import InputError, read_recording
from gridtwin.diagnosis.data.labelled import read_labelled


@pytest.fixture
def saved(tmp_path):
    def saved(text, encoding="utf-8", name="file.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode(encoding))
        return tmp_path / name

    return saved


def power_w(path, **profile):
    """Return what a load that follows a profile draws at 0, 1 and 2 s."""
    scenario = {
        "network": two_buses(load_va=40e3),
        "duration_s": 2,
        "sensors": [{"name": "s", "load": 0, "rate_hz": 1000}],
        "profiles": [{"load": 0, "file": str(path)} | profile],
    }
    return gridtwin.simulate(scenario).read("s.p_w")[::1000]


@pytest.mark.parametrize(
    "read", [read_recording, partial(power_w, column="P"), partial(read_labelled, label="label")]
)
@pytest.mark.parametrize("separator", ";\t|")
@pytest.mark.parametrize(("cell", "plain_rows"), [("12.500", 1), ("-3,000", 1), ("7.000", 300)])
def test_a_mark_that_may_group_thousands_is_refused(saved, read, separator, cell, plain_rows):
    cells = enumerate(["950"] * plain_rows + [cell, "40"])
    text = "t_s;P [W];label\n" + "".join(f"{k};{x};{'ab'[k % 2]}\n" for k, x in cells)
    with pytest.raises(InputError, match=f"csv:{plain_rows + 2}: '{cell}' may group thousands"):
        read(saved(text.replace(";", separator)))


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("0;950\n0.5;12.500", 12.5),
        ("0;950\n0,5;12.500", 12500),
        ("0;1.000.000\n1;12.500", 12500),
        ("0;1,000,000\n1;12,500", 12500),
        ("0;0.125\n0,5;12.500", 12.5),
        ("0;950\n1;12.5000", 12.5),
        ("".join(f"{k};12.500\n" for k in range(300)) + "300,5;12.500", 12500),
    ],
)
def test_another_number_settles_the_decimal_mark(saved, rows, expected):
    assert read_recording(saved(f"t_s;x\n{rows}\n")).read("x")[1] == expected


@pytest.mark.parametrize(
    ("heading", "options", "watts"),
    [
        ("Load [kW]", {"unit": "kW"}, 1e3),
        ("Load (kilowatts)", {}, 1e3),
        ("Phase W (kW)", {}, 1e3),
        ("Load [x10 W]", {"scale": 10}, 10),
        ("Load [%]", {"unit": "kW", "scale": 0.4}, 400),
        ("Load [mW]", {"scale": 1e5}, 100),
    ],
)
def test_a_profiles_heading_gives_its_unit(saved, heading, options, watts):
    path = saved(f"t_s,{heading}\n0,20\n2,20\n")
    assert_allclose(power_w(path, **options), 20 * watts, rtol=0.01)


@pytest.mark.parametrize(
    ("heading", "options", "message"),
    [
        ("Load [kW]", {"unit": "W"}, r"unit: is W, but .* heads the column 'Load \[kW\]'"),
        ("p_mw", {"unit": "kW"}, "is kW, but"),
        ("P (mW)", {"unit": "MW"}, "is MW, but"),
        ("Load [x10 kW]", {}, "give scale"),
        ("Load [0.1 kW]", {"unit": "kW"}, "give scale"),
        ("Load [kWh]", {}, "has no unit of power"),
    ],
)
def test_a_profiles_unit_may_not_contradict_its_heading(saved, heading, options, message):
    with pytest.raises(InputError, match=message):
        power_w(saved(f"t_s,{heading}\n0,20\n2,20\n"), **options)


@pytest.mark.parametrize(
    "unit", ["mV", "V", "%", "pu", "x10 A", "0.1 A", "A/div", "10*A", "counts", "MA", "A sec"]
)
def test_a_current_in_another_unit_needs_its_scale(saved, unit):
    path = saved(f"t_s,Ia ({unit}),Ib [{unit}],Ic ({unit})\n0,1,2,3\n1,4,5,6\n")
    assert not read_recording(path).has("va_v")
    for channels in (None, "ia_a=2", "Ia,Ib,Ic"):
        with pytest.raises(InputError, match=r"give its scale .* ia_a=FACTOR\*Ia"):
            read_recording(path, channels).read("ia_a")
    record = read_recording(path, "ia_a=10*Ia, -0.5*Ib, ic_ka=2e-3*4")
    assert_allclose(record.read_all(["ia_a", "ib_a", "ic_a"]), [[10, 40], [-1, -2.5], [6, 12]])


@pytest.mark.parametrize(
    ("heading", "signal", "factor"),
    [
        ("Va [MV]", "va_v", 1e6),
        ("Va [mV]", "va_v", 1e-3),
        ("va_mv", "va_v", 1e-3),
        ("Va [KV]", "va_v", 1e3),
        ("V_a", "va_v", 1),
        ("U_a", "va_v", 1),
        ("Ia [kA] feeder", "ia_a", 1e3),
        ("Ia (filtered)", "ia_a", 1),
        ("Current (Phase A)", "ia_a", 1),
    ],
)
def test_a_units_prefix_is_applied(saved, heading, signal, factor):
    record = read_recording(saved(f"t_s,{heading}\n0,1\n1,2\n"))
    assert_allclose(record.read(signal), [factor, 2 * factor])


def test_a_choice_may_not_contradict_the_files_unit(saved):
    with pytest.raises(InputError, match="has another unit than ia_ka says"):
        read_recording(saved("t_s,CH1 [A]\n0,1\n1,2\n"), "ia_ka=CH1")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "UTF8"])
@pytest.mark.parametrize("comment", ["", "# déjà vu\n"])
def test_every_table_takes_an_encoding(saved, encoding, comment):
    text = f"Genève\nt_s;P à 20° [kW];état\n0;20;sain\n{comment}1;20;défaut\n2;20;sain\n"
    path = saved(text, encoding)
    assert read_recording(path, encoding=encoding).read("P à 20° [kW]")[0] == 20e3
    assert_allclose(power_w(path, encoding=encoding, column="P à 20°"), 20e3, rtol=0.01)
    assert set(read_labelled(path, encoding=encoding).spec.classes) == {"sain", "défaut"}


@pytest.mark.parametrize(
    ("encoding", "message"), [("utf-8", "give its encoding"), ("hex", "is not an encoding")]
)
def test_a_wrong_encoding_is_named(saved, encoding, message):
    with pytest.raises(InputError, match=message):
        read_recording(saved("t_s;T [°C]\n0;1\n1;2\n", "cp1252"), encoding=encoding)


@pytest.mark.parametrize("heading", ["t_s,Ia", "t_s,Ia,"])
def test_a_tables_rows_may_end_in_a_comma(saved, heading):
    frame = read_recording(saved(f"{heading}\n0,1.5,\n1,2.5,\n")).to_pandas()
    assert frame.to_dict("list") == {"t_s": [0, 1], "ia_a": [1.5, 2.5]}


def configuration(year="1999", kind="ASCII", unit="A", second="05.000000"):
    return (
        f"bench,one,{year}\n1,1A,0D\n1,IA,A,,{unit},1,0,0,-999999,999999,1,1,P\n50\n1\n1000,3\n"
        f"01/02/2024,10:00:{second}\n01/02/2024,10:00:06\n{kind}\n1\n"
    )


def rows(values, end="\n"):
    return "".join(f"{k + 1},{1000 * k},{x}{end}" for k, x in enumerate(values))


@pytest.fixture
def pair(saved):
    def pair(head, data):
        saved(data, name="r.dat")
        return read_recording(saved(head, name="r.cfg"))

    return pair


@pytest.mark.parametrize(
    ("year", "expected"),
    [("", [99999, np.nan]), ("1999", [np.nan, 999999]), ("2013", [99999, 999999])],
)
def test_each_revision_has_its_own_mark_for_a_missing_sample(pair, year, expected):
    record = pair(configuration(year), rows([99999, 999999, ""]))
    assert_allclose(record.read("ia_a"), [*expected, np.nan])


@pytest.mark.parametrize("kind", ["ASCII", "BINARY"])
@pytest.mark.parametrize("has_padding", [False, True])
def test_rows_beyond_those_announced_are_read_but_padding_is_not(pair, kind, has_padding):
    numbered = [(k + 1, 1000 * k, k) for k in range(5)] + [(0, 0, 0)] * has_padding
    binary = b"".join(struct.pack("<IIh", *row) for row in numbered)
    text = "".join("{},{},{}\n".format(*row) for row in numbered)
    record = pair(configuration(kind=kind), text if kind == "ASCII" else binary)
    assert_allclose(record.to_pandas().T, [np.arange(5) / 1e3, np.arange(5)])
    assert f"announces 3 samples, but holds {len(numbered)}" in record.notes[0]


def test_comtrade_may_have_whole_seconds_and_closing_commas(pair):
    record = pair(configuration(second="05").replace("\n", ",\n"), rows([7, "", 9], ",\r\n"))
    assert_allclose(record.read("ia_a"), [7, np.nan, 9])
    assert (record.trigger_s, record.notes) == (1, ())


def test_a_comtrade_current_in_volts_needs_its_scale(pair):
    with pytest.raises(InputError, match="give its scale"):
        pair(configuration(unit="mV"), rows([1, 2, 3])).read("ia_a")


@pytest.mark.parametrize("mark", ["--- file type  {} ---", "-- File Type: {} --"])
def test_a_single_file_is_read_as_far_as_its_whole_rows_go(saved, mark):
    head = f"{mark.format('CFG')}\n{configuration('2013')}\n{mark.format('DAT')}\n"
    record = read_recording(saved(head + rows([7, 85]), name="r.cff"))
    assert record.read("ia_a").tolist() == [7, 85]
    assert "announces 3 samples, but holds 2" in record.notes[0]
    with pytest.raises(InputError, match="truncated"):
        read_recording(saved(head + rows([7, 85])[:-2], name="r.cff"))
