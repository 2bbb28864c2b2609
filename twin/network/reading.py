"""Networks from files, from `pandapower.networks`, and from live objects.

pandapower's `from_json` and `from_excel` import whatever module a file names, so files are read
here as data only.
"""

import json
import re
from functools import lru_cache, partial
from hashlib import blake2b
from pathlib import Path
from typing import Any

from ..core.errors import InputError, ScenarioError
from ..io import foreign, workbook
from ..scenario.trees import is_pandapower_net
from . import matpower
from .excel import read_excel
from .named import named_network
from .network import Network
from .opendss.feeder import read_feeder
from .options import read_options
from .splines import following_curves, settle_splines

LARGEST_FILE_BYTES = 200_000_000
_DATA_CLASSES = re.compile(
    r"pandapower\.auxiliary\.pandapowerNet|(geo)?pandas[\w.]*\.(\w*DataFrame|Series|\w*Index)"
    r"|numpy\.(u?int\d*|float\d*|bool_?|array|ndarray)|builtins\.(tuple|set|frozenset|complex)"
    r"|shapely[\w.]*\.(Point|LineString|Polygon)"
)
_EMPTY_TABLE = re.compile(r'^\{\}$|"index": ?\[\]')
# These are no part of the circuit. The last five hold Python objects by design.
_IGNORED_TABLES = re.compile(
    r"_.*|res_.*|.*_geodata|.*_cost|measurement|group"
    r"|controller|output_writer|protection|.*characteristic|.*characteristic_spline"
)


def read_network(spec: Any, folder: Path) -> Network:
    """Read what a scenario's `network` names; a file's path starts at `folder`."""
    if is_pandapower_net(spec):
        return _from_object(spec, str(spec.get("name") or "the network"))
    if isinstance(spec, dict) and isinstance(spec.get("name"), str):
        return _from_name(json.dumps(spec, sort_keys=True, default=repr))
    if not isinstance(spec, str | Path):
        raise _error("should be a file, a name in pandapower.networks, or a pandapowerNet")
    if isinstance(spec, str) and spec.isidentifier() and not (folder / spec).is_file():
        return _from_name(json.dumps({"name": spec}))
    if Path(spec).suffix.lower() == ".dss":
        return _from_feeder(folder, spec)
    return _from_file(folder / spec)


def _from_feeder(folder: Path, name: str | Path) -> Network:
    try:
        return read_feeder(folder, name)
    except (InputError, OSError) as error:
        raise _error(str(error)) from None


def _error(cause: str) -> ScenarioError:
    return ScenarioError(("network",), cause)


def _network(label: str, f_hz: Any) -> Network:
    if f_hz not in (50, 60):
        raise _error(f"{label}: f_hz is {f_hz!r:.40}, but must be 50 or 60")
    return Network(label, float(f_hz))


def _is_wanted(network: Network, kind: str, is_filled: bool) -> bool:
    if kind == "controller" and is_filled:
        network.notes.append("The network's saved controllers are not run.")
    return is_filled and not _IGNORED_TABLES.fullmatch(kind)


def _from_object(net: Any, label: str) -> Network:
    network = _network(label, net["f_hz"])
    network.format_version = str(net.get("format_version", ""))
    network.options = read_options(net.get("user_pf_options") or {}, label)
    for kind, table in net.items():
        if hasattr(type(table), "columns") and _is_wanted(network, kind, len(table.index) > 0):
            cells = table.to_numpy(dtype=object, na_value=None).T.tolist()
            columns = dict(zip(table.columns.tolist(), cells, strict=True))
            network.add_columns(kind, table.index.tolist(), columns)
    settle_splines(network, net.get("characteristic", {}).get("object", {}))
    return network


@lru_cache(maxsize=8)
def _from_name(call: str) -> Network:
    return named_network(call, partial(_from_json, label=json.loads(call)["name"]))


def _from_file(path: Path) -> Network:
    if path.suffix.lower() in (".p", ".pkl", ".pickle"):
        raise _error(f"{path}: a pickle can run code; save the network with pandapower.to_json")
    is_case = path.suffix.lower() in (".m", ".mat")
    largest = matpower.LARGEST_FILE_BYTES if is_case else LARGEST_FILE_BYTES
    try:
        if path.stat().st_size > largest or not path.is_file():
            raise _error(f"{path}: a network is a file of at most {largest:,} bytes")
        content = path.read_bytes()
        if is_case or path.suffix.lower() in workbook.SUFFIXES:
            return (_from_case if is_case else _from_excel)(path, blake2b(content).digest())
        if not re.match(rb"\W*\{", content[:64].replace(b"\0", b"")) and (
            cause := foreign.by_suffix(path, foreign.NETWORKS)
            or foreign.by_content(path, foreign.NETWORKS)
        ):
            raise InputError(cause)
        return _from_json(content, path.name)
    except ScenarioError:
        raise
    except InputError as error:
        raise _error(f"{path}: {error}") from None
    except OSError as error:
        raise _error(f"{path}: {error.strerror}") from None
    except json.JSONDecodeError as error:
        raise _error(f"{path}:{error.lineno}: not valid JSON: {error.msg}") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        cause = f"not a network as pandapower writes it ({type(error).__name__}: {error})"
        raise _error(f"{path}: {cause}") from None


@lru_cache(maxsize=4)
def _from_case(path: Path, digest: bytes) -> Network:
    net, notes = matpower.read_matpower(path)
    network = _from_object(net, path.name)
    network.notes += notes
    return network


@lru_cache(maxsize=4)
def _from_excel(path: Path, digest: bytes) -> Network:
    tables, label = read_excel(path, LARGEST_FILE_BYTES), path.name
    about = tables.pop("parameters").first()
    if "f_hz" not in about or "sn_kva" in about:
        raise InputError("its parameters are not as pandapower 2 or 3 saves them, with f_hz")
    network = _network(label, about["f_hz"])
    network.format_version = str(about.get("format_version", about.get("version", "")))
    if saved := tables.pop("user_pf_options", None):
        network.options = read_options(saved.first(), label)
    for kind, table in tables.items():
        if _is_wanted(network, kind, bool(table.rows)):
            network.add_table(kind, *table)
    settle_splines(network, _objects(*tables.get("characteristic", ([], [], []))))
    return network


def _objects(index: list[int], columns: list[str], rows: list[list[Any]]) -> dict[int, Any]:
    return {key: row[columns.index("object")] for key, row in zip(index, rows, strict=True)}


def _plain(value: Any) -> Any:
    """Return a number that pandapower wrapped with its numpy type."""
    return value.get("_object") if isinstance(value, dict) else value


@lru_cache(maxsize=4)  # so that scenarios on one file share a network, and with it lanes
def _from_json(text: bytes, label: str) -> Network:
    def refuse_code(entry: dict[str, Any]) -> dict[str, Any]:
        """Nothing here would run it, but a file that asks for code is not one to pass on."""
        if "_module" in entry:
            name = f"{entry['_module']}.{entry.get('_class')}"
            if not _DATA_CLASSES.fullmatch(name):
                raise _error(f"{label}: refused, because it names the Python object {name:.80}")
        return entry

    parse = partial(json.loads, object_hook=refuse_code)
    content = (top := parse(text)).get("_object", top)
    content = parse(content) if isinstance(content, str) else content
    if "bus" not in content:
        raise _error(f"{label}: has no bus table, so it is not a pandapower network")
    if "sn_kva" in content:
        raise _error(f"{label}: saved by pandapower 1; open it and save it again with a newer one")
    f_hz = content.get("f_hz", 50)
    network = _network(label, float(f_hz["_object"]) if isinstance(f_hz, dict) else f_hz)
    network.format_version = str(content.get("format_version", content.get("version", "")))
    saved = content.get("user_pf_options") or {}
    network.options = read_options({key: _plain(value) for key, value in saved.items()}, label)
    for kind, entry in content.items():
        if not isinstance(entry, dict) or entry.get("_class") != "DataFrame":
            continue
        inner = entry["_object"]
        if _is_wanted(network, kind, not _EMPTY_TABLE.search(inner)):
            try:
                table = parse(inner)
            except json.JSONDecodeError:
                raise _error(f"{label}: the {kind} table is not valid JSON") from None
            network.add_table(kind, table["index"], table["columns"], table["data"])
    if following_curves(network):
        curves = json.loads(content.get("characteristic", {}).get("_object", "{}"))
        parts = (curves.get(part, []) for part in ("index", "columns", "data"))
        settle_splines(network, _objects(*parts))
    return network
