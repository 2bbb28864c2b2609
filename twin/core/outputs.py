"""The check that every output passes before the work starts."""

from collections.abc import Mapping
from pathlib import Path

from .atomic import discard_abandoned_drafts, drafting
from .errors import InputError
from .file_kinds import CFG, DAT, Kind
from .guard import writing


def check_output(
    path: Path, kinds: Kind | Mapping[str, Kind], is_named: bool = True, option: str = "--out"
) -> None:
    """Refuse a file that cannot be written, or must not be. `kinds` may depend on the suffix."""
    kind = kinds if isinstance(kinds, Kind) else kinds.get(path.suffix.lower())
    if not kind:
        raise InputError(f"{option} {path}: the name must end in {', '.join(map(str, kinds))}")
    with drafting(path) as draft:
        if path.is_dir() or not path.parent.is_dir():
            raise InputError(f"{option} {path}: needs a file name in a folder that exists")
        check_replaceable(path, kind, is_named)
        discard_abandoned_drafts(path.parent)
        draft.write_bytes(b"\0")
    if kind is CFG:
        check_replaceable(data_file_of(path), DAT)


def check_replaceable(path: Path, kind: Kind, is_named: bool = False) -> None:
    """A file that the user named may replace one of its kind; any other, only gridtwin's own."""
    writing(path, kind.name)
    try:
        if not path.exists():
            return
        if path.is_file() and not path.stat().st_size:
            is_free = is_named
        else:
            is_free = path.is_file() and (kind.is_alike if is_named else kind.is_own)(path)
    except OSError as error:
        raise InputError(f"{path}: cannot be replaced: {error.strerror}") from None
    if not is_free:
        what = kind.name + " that gridtwin wrote" * (not is_named)
        raise InputError(f"{path}: exists, and is no {what}; move it, or choose another output")


def data_file_of(cfg: Path) -> Path:
    return cfg.with_suffix(".DAT" if cfg.suffix.isupper() else ".dat")
