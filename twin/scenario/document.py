"""A scenario as written: found by name or path, merged with what it extends, and overridden."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from ..core.errors import InputError, Place, ScenarioError, suggest
from ..core.versions import check_version
from .distributions import QUANTILES
from .files import note_inputs
from .schema import VERSION
from .trees import Origin, Origins, is_pandapower_net, key_words, plain, read_yaml

ScenarioSource = str | PathLike[str] | Mapping[str, Any]

BUILT_IN_FOLDER = Path(__file__).parents[2] / "scenarios"
_LONGEST_CHAIN = 20
_NAMED_LISTS = ("inverters", "sensors", "relays", "fuses", "devices")


def built_in_scenarios() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BUILT_IN_FOLDER.glob("*.yaml"))}


@dataclass
class Document:
    """A scenario's tree of keys, with the file and line that each came from."""

    name: str
    tree: dict[str, Any]
    origins: Origins
    home: Path = Path()  # where the paths in overrides start
    is_built_in: bool = False

    def without(self, *keys: str) -> "Document":
        """Return a copy that can be changed, without these keys."""
        tree = {key: x for key, x in self.tree.items() if key not in keys}
        origins = {p: x for p, x in self.origins.items() if not p or p[0] not in keys}
        return replace(self, tree=plain(tree, self.origins[()])[0], origins=origins)

    def origin_of(self, place: Place) -> Origin:
        while place not in self.origins:
            place = place[:-1]
        return self.origins[place]

    @contextmanager
    def locating(self, remark: str = "") -> Iterator[None]:
        """Give any `ScenarioError` raised inside its file and line."""
        try:
            yield
        except ScenarioError as error:
            raise InputError(f"{self.origin_of(error.place).label}: {error}{remark}") from None

    def matrix_folder(self, key: str, value: Any) -> Path | None:
        """Return the folder of the file whose `matrix` gives a key this value, if one does."""
        matrix = self.tree.get("matrix")
        if isinstance(matrix, list):
            listed = [point[key] for point in matrix if isinstance(point, dict) and key in point]
        else:
            listed = matrix.get(key, []) if isinstance(matrix, dict) else []
        is_listed = type(value) in (str, list, dict) and type(listed) is list and value in listed
        return self.origin_of(("matrix",)).folder if is_listed else None

    def set(self, key: str, value: Any, folder: Path | None = None) -> None:
        """Replace the value at a key such as `inverters.inv1.p_w` or `events[0].at_s`."""
        origin = Origin(f"--set {key}", folder or self.home)
        if not (words := key_words(key)):
            raise InputError(f"{origin.label}: needs a key, as in duration_s=2")
        holder: Any = self.tree
        place: Place = ()
        for depth, word in enumerate(words, 1):
            step: Any = _position(holder, word, origin) if isinstance(holder, list) else word
            place = (*place, step)
            present = holder[step] if isinstance(holder, list) else holder.get(step)
            if depth == len(words):
                holder[step], origins = plain(value, origin, place)
                self._replace_origins(place, origins)
            elif not isinstance(present, list) and not _is_section(present):
                holder[step] = [] if words[depth].isdigit() else {}
                self._replace_origins(place, {place: origin})
            holder = holder[step]

    def merge(self, other: "Document") -> None:
        """Lay `other` over this: mappings and named lists merge, anything else is replaced."""
        self.name, self.is_built_in = other.name, other.is_built_in
        self.origins[()] = other.origins[()]
        self._merged(self.tree, (), other.tree, (), other.origins)

    def _merged(self, old: Any, here: Place, new: Any, there: Place, origins: Origins) -> Any:
        if _is_section(old) and _is_section(new) and here not in (("network",), ("matrix",)):
            for key, value in new.items():
                old[key] = self._merged(old.get(key), (*here, key), value, (*there, key), origins)
            return old
        if here and here[-1] in _NAMED_LISTS and _are_named(old) and _are_named(new):
            rows = {item["name"]: row for row, item in enumerate(old)}
            for row, item in enumerate(new):
                if (target := rows.pop(item["name"], len(old))) == len(old):
                    old.append(None)
                old[target] = self._merged(
                    old[target], (*here, target), item, (*there, row), origins
                )
            return old
        depth = len(there)
        self._replace_origins(
            here, {here + p[depth:]: origin for p, origin in origins.items() if p[:depth] == there}
        )
        return new

    def _replace_origins(self, place: Place, origins: Origins) -> None:
        kept = {p: origin for p, origin in self.origins.items() if p[: len(place)] != place}
        self.origins = kept | origins


def load_document(
    source: ScenarioSource | Document, overrides: Mapping[str, Any] | None = None
) -> Document:
    """A `Document` is copied, without its matrix, so that many points need no file twice."""
    if is_pandapower_net(source):
        source = {"network": source}
    if isinstance(source, Document):
        document = source.without("matrix")
    elif isinstance(source, Mapping):
        document = _with_base(Document("scenario", *plain(source, Origin("scenario", Path()))), ())
    elif isinstance(source, str | PathLike):
        try:
            document = _read(_find(source, Path()), ())
        except ScenarioError as error:
            raise InputError(error.cause) from None
    else:
        kind = type(source).__name__
        raise InputError(f"a scenario is a built-in name, a YAML path or a dict, not a {kind}")
    if overrides and not any(key.startswith("expect") for key in overrides):
        _drop_built_in_tests(document)
    whole = source if isinstance(source, Document) else document
    for key, value in (overrides or {}).items():
        document.set(key, value, whole.matrix_folder(key, value))
    if not isinstance(source, Document):
        note_inputs(document)
    return document


def _find(name: str | PathLike[str], folder: Path) -> Path:
    path, built_in = folder / name, built_in_scenarios()
    if name in built_in and not path.is_file():
        return built_in[str(name)]
    if not path.exists():
        cause = f"{path} is neither a file nor a built-in scenario{suggest(str(name), built_in)}"
        raise ScenarioError(("extends",), cause)
    return path


def _read(path: Path, chain: tuple[Path, ...]) -> Document:
    tree, origins = read_yaml(path)
    if not isinstance(tree, dict):
        raise InputError(f"{path}:1: a scenario is a mapping with keys such as network and sensors")
    if "_module" in tree:
        raise InputError(
            f"{path}: this is a network; `gridtwin new {path}` writes a scenario for it"
        )
    document = Document(path.stem, tree, origins, is_built_in=path.parent == BUILT_IN_FOLDER)
    return _with_base(document, (*chain, path.resolve()))


def _with_base(document: Document, chain: tuple[Path, ...]) -> Document:
    with document.locating():
        try:
            if (version := document.tree.pop("version", VERSION)) not in (VERSION, str(VERSION)):
                check_version("scenario", version, VERSION)
        except InputError as error:
            raise ScenarioError(("version",), str(error)) from None
        document.tree["version"] = VERSION
        if (name := document.tree.pop("extends", None)) is None:
            return document
        if not isinstance(name, str):
            raise ScenarioError(("extends",), "should be one file or built-in name")
        path = _find(name, document.origin_of(("extends",)).folder)
        if path.resolve() in chain or len(chain) >= _LONGEST_CHAIN:
            cause = f"{name} extends itself, or the chain is longer than {_LONGEST_CHAIN} files"
            raise ScenarioError(("extends",), cause)
    base = _read(path, chain)
    _drop_built_in_tests(base)
    base.merge(document)
    return base


def _drop_built_in_tests(document: Document) -> None:
    """What a built-in scenario expects holds for it as it stands, not for a user's variation."""
    if document.is_built_in:
        document.tree.pop("expect", None)
        document.origins = {p: x for p, x in document.origins.items() if p[:1] != ("expect",)}


def _is_section(value: Any) -> bool:
    return type(value) is dict and not (len(value) == 1 and next(iter(value)) in QUANTILES)


def _are_named(items: Any) -> bool:
    return (
        isinstance(items, list)
        and bool(items)
        and all(isinstance(item, dict) and isinstance(item.get("name"), str) for item in items)
    )


def _position(items: list[Any], word: str, origin: Origin) -> int:
    """Find a list's item by name or number. The number after the last one adds an item."""
    names = [item.get("name") if isinstance(item, dict) else None for item in items]
    if word in names:
        return names.index(word)
    if word == str(len(items)):
        items.append(None)
    numbers = [str(row) for row in range(len(items))]
    if word not in numbers:
        known = [name for name in names if name] or numbers
        raise InputError(f"{origin.label}: the list has no item {word!r}{suggest(word, known)}")
    return int(word)
