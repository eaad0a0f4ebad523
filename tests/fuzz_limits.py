"""Files past a limit, each with the words that its refusal must hold. See ``tests.fuzz``."""

import gzip
import io
import json
import struct
import zipfile

import numpy as np

import sk_hsi as hsi

from . import fuzz_files as files
from .fuzz_files import ENVI, ESRI, SENSOR, repack, write
from .long_searches import sql

SHEET = "xl/worksheets/sheet1.xml"


def header(old, new, sound=ENVI, data=files.RAW):
    return lambda folder: files.raster(folder, sound.replace(old, new()), data)


def projection(folder):
    write(folder / "image.prj", b"[" * 2**23)
    return files.raster(folder, ESRI)


def sensor(make):
    return lambda folder: (write(folder / "sensor.xml", make()), files.read_sensor)


def space(make):
    return lambda folder: (write(folder / "space.toml", make()), hsi.read_space)


def excel(old, new):
    def change(members):
        members[SHEET] = members[SHEET].replace(old, new())

    return lambda folder: (
        write(folder / "table.xlsx", repack(files.workbook(), change)),
        files.read_table,
    )


def model(change, method=zipfile.ZIP_DEFLATED, patch=bytes):
    def make(folder):
        content = patch(repack(files.models(folder.parent)[0], change, method))
        return write(folder / "model.skhsi", content), hsi.load_model

    return make


def schema(make):
    return model(lambda members: members.update({"schema.json": make()}))


def node(loader, name, **fields):
    module, _, kind = name.rpartition(".")
    return {"__loader__": loader, "__module__": module, "__class__": kind, **fields}


def holding(nodes, patch=bytes, **more):
    """Return a model file that is a list of these nodes."""

    def change(members):
        root = node("ListNode", "builtins.list", content=nodes, protocol=2)
        members.update({"schema.json": json.dumps(root)} | {k: make() for k, make in more.items()})

    return model(change, patch=patch)


def doubling(level):
    """Return lists that each hold the next twice, and themselves."""
    inner = [doubling(level - 1), {"__id__": level - 1}] if level > 1 else []
    return node("ListNode", "builtins.list", content=[{"__id__": level}, *inner], __id__=level)


def npy(shape, n_bytes):
    header = {"descr": "|u1", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(content := io.BytesIO(), header)
    return content.getvalue() + bytes(n_bytes)


def npz():
    np.savez_compressed(content := io.BytesIO(), data=np.zeros(300 * 2**20, "u1"))
    return content.getvalue()


def stating(size):
    """Return a function that changes the size that an archive states for its last member."""

    def patch(content):
        place = content.rindex(b"PK\1\2") + 24
        return content[:place] + struct.pack("<I", size) + content[place + 4 :]

    return patch


def checkpoint(*statements):
    def make(folder):
        path = files.searched(folder / "scores.db")
        for statement in statements:
            sql(path, statement)
        return path, files.search

    return make


ARRAY = node("NdArrayNode", "numpy.ndarray", type="numpy", file="values")
SPARSE = node("SparseMatrixNode", "scipy.sparse._csr.csr_array", type="scipy", file="values")
CALL = node("ConstructorFromReduceNode", "builtins.print")
CALL["content"] = node("TupleNode", "builtins.tuple", content=[])
ENDLESS = (
    "CREATE VIEW results AS WITH RECURSIVE r(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM r) "
    "SELECT n AS candidate, 0 AS fold, '{}' AS result FROM r WHERE n < 0"
)
PACKED = ENVI + b"file compression = 1\n"

# These take a fraction of a second, so the test suite runs them too.
QUICK = {
    "header: size": (header(b"A cube", lambda: b"x" * 2**22), "4 MiB"),
    "header: shape": (header(b"lines = 3", lambda: b"lines = 1e18"), "absurd"),
    "header: shape within limits": (header(b"lines = 3", lambda: b"lines = 1e10"), "shorter"),
    "header: gzip": (header(b"x", lambda: b"x", PACKED, gzip.compress(bytes(2**20))), "bytes"),
    "header: padding": (header(b"BYTES 16", lambda: b"BYTES 1e15", ESRI), "shorter"),
    "header: projection": (projection, "4 MiB"),
    "workbook: row": (excel(b'<row r="3"', lambda: b'<row r="4000000000"'), "1,048,576 rows"),
    "sensor: size": (sensor(lambda: SENSOR + b" " * 2**24), "16 MiB"),
    "sensor: nesting": (sensor(lambda: b"<a>" * 10**6 + b"</a>" * 10**6), "tags"),
    "sensor: entities": (sensor(lambda: b'<!DOCTYPE a [<!ENTITY b "bb">]><a>&b;</a>'), "DTD"),
    "sensor: pattern": (sensor(lambda: SENSOR.replace(b">2<", b">99999999<")), "coefficients"),
    "space: size": (space(lambda: b"#" * 2**21), "bytes"),
    "space: dotted key": (space(lambda: b"a." * 400_000 + b"a = 1"), "levels"),
    "space: quoted key": (space(lambda: b"[" + b"""'=' . "\\"".""" * 80_000 + b"a]"), "levels"),
    "space: nesting": (space(lambda: b"a = " + b"[{a = " * 100_000), "levels"),
    "model: code": (holding([CALL]), "could run code"),
    "model: nesting": (schema(lambda: "[" * 10**6), "levels"),
    "model: doubling": (holding([doubling(40)]), "objects"),
    "model: shape": (holding([ARRAY], values=lambda: npy((10**6,) * 2, 8)), "shape"),
    "model: one member many times": (
        holding([ARRAY] * 5000, values=lambda: npy((2**20,), 2**20)),
        "share",
    ),
    "model: understated size": (holding([], stating(9), values=lambda: bytes(2**20)), "states"),
    "model: overstated size": (holding([], stating(2**31), values=bytes), "times its size"),
    "model: bzip2": (model(dict, zipfile.ZIP_BZIP2), "deflate"),
    "checkpoint: endless view": (checkpoint("DROP TABLE results", ENDLESS), "damaged"),
    "checkpoint: nesting": (checkpoint(f"UPDATE results SET result = '{'[' * 9999}'"), "damaged"),
}
SLOW = {
    "workbook: zeros": (excel(b"<sheetData>", lambda: b"<sheetData>" + b" " * 2**29), "its size"),
    "space: choices": (
        space(lambda: b"[[pipeline]]\nclassifier = [" + b'"GaussianNB",' * 70_000 + b"]"),
        "1,000 choices",
    ),
    "model: zeros": (holding([ARRAY], values=lambda: npy((2**29,), 2**29)), "times its size"),
    "model: zeros within": (holding([SPARSE], values=npz), "times its size"),
    "model: count": (schema(lambda: "[" + "[]," * 5 * 10**7 + "0]"), "objects"),
}
