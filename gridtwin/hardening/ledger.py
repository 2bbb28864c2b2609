"""What a run has found so far, kept in its folder so that it can be resumed."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..diagnosis.data.formats import header_text, read_header
from ..twin.core.atomic import replacing
from ..twin.core.errors import InputError
from ..twin.scenario.fields import Section

_KIND, _VERSION = "hardening run", 1


class _Entries(Section):
    run: dict[str, Any]
    found: dict[str, Any]


class Ledger:
    """A run's settings and finished results, in its `progress.json`."""

    def __init__(self, folder: Path, run: dict[str, Any]) -> None:
        """Take up the folder of the same run, or an empty one. Any other is refused."""
        self._path, self._entries = folder / "progress.json", _Entries(run=run, found={})
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if self._path.exists():
                self._entries = read_header(self._path.read_bytes(), _KIND, _VERSION, _Entries)
            elif any(not path.name.startswith(".") for path in folder.iterdir()):
                raise InputError("holds other files; choose a new or empty folder")
        except OSError as error:
            raise InputError(f"{folder}: cannot be used: {error.strerror}") from None
        except InputError as error:
            raise InputError(f"{folder}: {error}") from None
        for key, value in run.items():
            if (old := self._entries.run.get(key)) != value:
                cause = f"holds another run, whose {key} was {old}, not {value}"
                raise InputError(f"{folder} {cause}; ask for the same, or use a new folder")
        self._save()

    def once(self, name: str, find: Callable[[], Any]) -> Any:
        if name not in self._entries.found:
            self._entries.found[name] = find()
            self._save()
        return self._entries.found[name]

    def _save(self) -> None:
        with replacing(self._path) as draft:
            draft.write_text(header_text(_KIND, _VERSION, self._entries))
