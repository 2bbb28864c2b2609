"""The kinds of file that gridtwin writes, and how an existing file shows that it is of one."""

import json
import mmap
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

Test = Callable[[Path], bool]

_HEAD_BYTES = 1 << 20


class Kind(NamedTuple):
    """A kind of file, with the tests that recognise it."""

    name: str
    is_alike: Test  # the file is of this kind, whoever wrote it
    is_own: Test  # and gridtwin did


def head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES).removeprefix(b"\xef\xbb\xbf")


def begins(pattern: bytes) -> Test:
    return lambda path: bool(re.match(pattern, head(path)))


def holds(pattern: bytes) -> Test:
    def test(path: Path) -> bool:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as whole:
            return bool(re.search(pattern, whole))

    return test


def is_text(path: Path) -> bool:
    return begins(rb"\xff\xfe|\xfe\xff|[^\0]*\Z")(path)


def _is_csv(path: Path) -> bool:
    return is_text(path) and not (begins(rb"\s*[<{]")(path) or _is_scenario(path))


def _is_page(path: Path) -> bool:
    is_named_so = path.suffix.lower() in (".html", ".htm") and _is_csv(path)
    return is_named_so or begins(rb"(?i)\s*<(!doctype html|html)")(path)


def _is_scenario(path: Path) -> bool:
    return bool(re.search(rb"""(?m)(^|^\{\s*|^ +"|, )["']?(network|extends)["']?:""", head(path)))


def _footer(path: Path) -> Any:
    from pyarrow import ArrowException, parquet

    try:
        return parquet.read_metadata(path)
    except ArrowException:
        return None


def _is_recording(path: Path) -> bool:
    return bool((footer := _footer(path)) and b"gridtwin" in (footer.metadata or {}))


def _is_actions(path: Path) -> bool:
    return bool((footer := _footer(path)) and all(":" in name for name in footer.schema.names))


def _is_own_dat(path: Path) -> bool:
    """Samples bear no mark, so they must fit the gridtwin `.cfg` beside them to the byte."""
    cfg = path.with_suffix(".CFG" if path.suffix.isupper() else ".cfg")
    layout = rb"(?s)[^\n]*,gridtwin,2013\r\n(\d+),.*,(\d+)\r\n01/01/2000"
    found = cfg.is_file() and re.match(layout, head(cfg))
    return bool(found and path.stat().st_size == int(found[2]) * (8 + 4 * int(found[1])))


def _is_policy(path: Path) -> bool:
    return head(path)[8:9] == b"{" and holds(rb'"format": "gridtwin policy"')(path)


def _is_schema(path: Path) -> bool:
    try:
        tree = json.loads(path.read_bytes())
        return "$schema" in tree and {"network", "inverters", "sensors"} <= set(tree["properties"])
    except (ValueError, LookupError, TypeError, RecursionError):
        return False


def _ours(name: str, test: Test) -> Kind:
    return Kind(name, test, test)


def _never(path: Path) -> bool:
    return False


NETWORK_MARK = "written_by_gridtwin"

CSV = Kind("CSV table", _is_csv, _never)
PARQUET = Kind("Parquet table", begins(b"PAR1"), _never)
CFG = Kind("COMTRADE record", begins(rb"(?i)[^\n]*\n\s*\d+\s*,\s*\d+\s*A\s*,"), _never)
DAT = _ours("COMTRADE data file", _is_own_dat)
RECORDING = Kind("Parquet recording", PARQUET.is_alike, _is_recording)
PAGE = Kind("web page", _is_page, _never)
JUNIT = _ours("JUnit report", begins(rb"\s*(<\?xml[^>]*>\s*)?<testsuite"))
SCENARIO = Kind("scenario", _is_scenario, _never)
SCHEMA = _ours("scenario schema", _is_schema)
NETWORK = _ours("network", holds(f'"{NETWORK_MARK}"'.encode()))
ACTIONS = _ours("table of actions", _is_actions)
MODEL = _ours("model", begins(rb"(?s)PK\x03\x04.{26}model\.json"))
POLICY = _ours("policy", _is_policy)

TABLES = {".csv": CSV, ".parquet": PARQUET}
RECORDINGS = TABLES | {".cfg": CFG}
PAGES = {".html": PAGE}
SCENARIOS = {".yaml": SCENARIO, ".yml": SCENARIO}
