"""Formats that gridtwin does not read, each with a way to convert it."""

import re
from pathlib import Path
from typing import NamedTuple


class Foreign(NamedTuple):
    """A format, known by its suffixes or by its first bytes."""

    name: str
    remedy: str
    suffixes: str = ""
    start: bytes = b""


_AS_XLSX = "save it as .xlsx in Excel or LibreOffice, without a password"
_AS_CSV = "export it as CSV from the oscilloscope or its software"
_ANY = (
    Foreign("an old or encrypted Excel workbook", _AS_XLSX, ".xls", rb"\xd0\xcf\x11\xe0"),
    Foreign("a spreadsheet in another format than .xlsx", _AS_XLSX, ".xlsb .ods .numbers"),
    Foreign("an archive", "unpack it", ".zip .gz .bz2 .xz .7z .rar .tar .zst", rb"\x1f\x8b"),
    Foreign("an Excel workbook or an archive", "name it .xlsx, or unpack it", "", rb"PK\x03\x04"),
    Foreign("a MAT-file", "name it .mat", "", rb"MATLAB \d"),
    Foreign("a Simulink model", "simulate it, and save its signals in a .mat file", ".slx .mdl"),
)
RECORDS = (
    Foreign("a Tektronix, Rigol or Keysight waveform", _AS_CSV, ".wfm .isf", rb":WFMP|(AG|RG)\d\d"),
    Foreign("a LeCroy waveform", _AS_CSV, ".trc", rb"(?s).{0,32}WAVEDESC"),
    Foreign("a Yokogawa waveform", _AS_CSV, ".wdf .wvf"),
    Foreign("a PicoScope capture", "save it as CSV or MATLAB in PicoScope", ".psdata"),
    Foreign("a Dewesoft recording", "export it as MATLAB or CSV in DewesoftX", ".dxd .d7d .dxz"),
    Foreign("an ASAM MDF file", "export it as CSV or MATLAB with asammdf", ".mf4 .mdf", rb"MDF  "),
    Foreign("an ATP output file", "convert it to COMTRADE with GTPPL32 or PlotXY", ".pl4"),
    Foreign("a PSCAD output file", "record it with PSCAD's COMTRADE recorder", ".psout .inf"),
    Foreign("a SPICE raw file", "export it as text, as ngspice's wrdata does", ".raw"),
    Foreign("a PQDIF file", "export it as COMTRADE or CSV from the meter's software", ".pqd"),
    Foreign("an SEL event report", "export it as COMTRADE in SynchroWAVe Event", ".cev"),
    Foreign("a TDMS file's index", "give the .tdms file beside it", ".tdms_index"),
    Foreign("a TDMS file", "name it .tdms", "", rb"TDSm"),
    Foreign("an NI TDM file", "save it as TDMS in DIAdem or LabVIEW", ".tdm .tdx"),
    Foreign("a Parquet file", "name it .parquet", "", rb"PAR1"),
    Foreign("a Simulink Data Inspector session", "export its signals to .xlsx", ".mldatx"),
    Foreign("a MATLAB figure", "save its lines' XData and YData in a .mat file", ".fig"),
    Foreign("a NumPy file", "save its arrays with scipy.io.savemat", ".npy .npz", rb"\x93NUMPY"),
    Foreign("an HDF5 file", "save its arrays with scipy.io.savemat", ".h5 .hdf5", rb"\x89HDF"),
    Foreign("a sound file", "save it with scipy.io's wavfile.read and savemat", ".wav", rb"RIFF"),
    Foreign("a pickle, which can run code", "save its table as Parquet", ".pkl .pickle .p"),
    Foreign("JSON", "convert it with pandas.read_json and to_csv", ".json .jsonl"),
    Foreign("an Arrow file", "convert it with pandas.read_feather and to_parquet", ".feather"),
    *_ANY,
)
_THEN = "and save the result with pandapower.to_json"
NETWORKS = (
    Foreign("a PSS/E case", "convert it with MATPOWER's psse2mpc and savecase", ".raw .rawx .sav"),
    Foreign("a PowerFactory project", f"use pandapower's from_pfd, {_THEN}", ".pfd .dgs"),
    Foreign("a CIM model", f"use pandapower's from_cim, {_THEN}", ".xml .rdf"),
    Foreign("a UCTE case", f"use pandapower's from_ucte, {_THEN}", ".uct .ucte"),
    Foreign("an SQLite database", f"use pandapower.from_sqlite, {_THEN}", ".db .sqlite"),
    Foreign("a PowerWorld or PSLF case", "save it in MATPOWER's format", ".pwb .aux .epc"),
    Foreign("a PYPOWER case, which is code", f"use pandapower's from_ppc, {_THEN}", ".py"),
    Foreign("a single table", "put the tables in a workbook as pandapower.to_excel does", ".csv"),
    *_ANY,
)


def by_suffix(path: Path, formats: tuple[Foreign, ...]) -> str:
    """Return the reason to refuse a file by its name, or nothing."""
    return _refusal([x for x in formats if path.suffix.lower() in x.suffixes.split()])


def by_content(path: Path, formats: tuple[Foreign, ...]) -> str:
    """Return what a file that could not be read is, or nothing."""
    with path.open("rb") as file:
        start = file.read(64)
    return _refusal([x for x in formats if x.start and re.match(x.start, start)])


def _refusal(found: list[Foreign]) -> str:
    return f"is {found[0].name}, and cannot be read as it is; {found[0].remedy}" if found else ""
