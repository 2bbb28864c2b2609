"""Files laid out as MATLAB, LabVIEW and Excel save them."""

import struct

import h5py
import numpy as np
import xlsxwriter
from nptdms import ChannelObject, TdmsWriter
from scipy.io import savemat


def save_mat(path, variables, version="7"):
    """A dict is a structure, and a list of dicts an array of them."""
    if version != "7.3":
        fields = {name: _for_scipy(value) for name, value in variables.items()}
        compressed = version == "7"
        savemat(path, fields, format="4" if version == "4" else "5", do_compression=compressed)
        return path
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            _write_hdf5(file, name, value)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    return path


def _for_scipy(value):
    if isinstance(value, list):
        rows = [tuple(map(_for_scipy, item.values())) for item in value]
        return np.array(rows, [(name, object) for name in value[0]])
    return {k: _for_scipy(x) for k, x in value.items()} if isinstance(value, dict) else value


def _write_hdf5(group, name, value):
    if isinstance(value, dict | list):
        node, kind = group.create_group(name), "struct"
        for field in value if isinstance(value, dict) else value[0]:
            if isinstance(value, dict):
                _write_hdf5(node, field, value[field])
                continue
            heap = group.file.require_group("#refs#")
            references = [[_write_hdf5(heap, str(len(heap)), x[field]).ref] for x in value]
            node.create_dataset(field, data=references, dtype=h5py.ref_dtype)
    else:
        kind = "char" if isinstance(value, str) else "double"
        data = np.array([*map(ord, value)], "u2") if kind == "char" else np.array(value, float)
        stored = np.atleast_2d(data).T if data.size else np.zeros(2, "u8")
        node = group.create_dataset(name, data=stored, compression="gzip")
        if not data.size:
            node.attrs["MATLAB_empty"] = np.uint8(1)
    node.attrs["MATLAB_class"] = np.bytes_(kind)
    return node


def add_object(path, name, kind):
    """Append an object of a classdef class, whose contents only MATLAB knows."""
    if path.read_bytes().startswith(b"MATLAB 7.3"):
        with h5py.File(path, "r+") as file:
            node = file.create_dataset(name, data=np.ones((1, 6), "u4"))
            node.attrs["MATLAB_class"] = np.bytes_(kind)
        return

    def element(code, content):
        return struct.pack("<II", code, len(content)) + content + bytes(-len(content) % 8)

    def flags(array_class):
        return element(6, struct.pack("<II", array_class, 0))

    numbers = flags(13) + element(5, struct.pack("<ii", 1, 1)) + element(1, b"")
    names = b"".join(element(1, text.encode()) for text in (name, "MCOS", kind))
    with path.open("ab") as file:
        file.write(element(14, flags(17) + names + element(14, numbers + element(6, bytes(4)))))


def save_tdms(path, *channels):
    """Take each channel as its group, name, values and properties."""
    with TdmsWriter(path) as writer:
        writer.write_segment([ChannelObject(*channel) for channel in channels])
    return path


def save_workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd hh:mm:ss"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for k, row in enumerate(rows):
                sheet.write_row(k, 0, row)
    return path
