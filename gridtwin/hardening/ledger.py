"""What a run has found so far, kept in its folder so that it can be resumed."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..diagnosis.data.formats import header_text, read_header
from ..twin.core.atomic import replacing
from ..twin.core.errors import InputError
from ..twin.scenario.fields import Section

_KIND, _VERSION = "hardening run", 2
_OLDER = "version1"  # the folder that takes a run which was scored in another way
_OLDER_FILES = ("hardened.model", "report.html", "results.json", "regressions", "rounds", "logs")


class _Entries(Section):
    run: dict[str, Any]
    found: dict[str, Any]


class Ledger:
    """A run's settings and finished results, in its `progress.json`."""

    def __init__(self, folder: Path, run: dict[str, Any]) -> None:
        """Take up the folder of the same run, or an empty one. Any other is refused."""
        self._path, self._entries = folder / "progress.json", _Entries(run=run, found={})
        self._run, self._is_older = run, False
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if self._path.exists():
                text = self._path.read_bytes()
                self._entries = read_header(text, _KIND, _VERSION, _Entries)
                self._is_older = json.loads(text)["version"] < _VERSION
            elif any(not path.name.startswith(".") for path in folder.iterdir()):
                raise InputError("holds other files; choose a new or empty folder")
            else:
                self._save()
        except OSError as error:
            raise InputError(f"{folder}: cannot be used: {error.strerror}") from None
        except InputError as error:
            raise InputError(f"{folder}: {error}") from None
        # An older run's other settings had other meanings.
        for key in ("seed",) if self._is_older else run:
            if (old := self._entries.run.get(key)) != run[key]:
                cause = f"holds another run, whose {key} was {old}, not {run[key]}"
                raise InputError(f"{folder} {cause}; ask for the same, or use a new folder")

    def renew(self) -> None:
        """Move an older run, whole, into a folder of its own, so that this one can begin."""
        if not self._is_older:
            return
        (older := self._path.with_name(_OLDER)).mkdir(exist_ok=True)
        for path in filter(Path.exists, map(self._path.with_name, _OLDER_FILES)):
            path.rename(older / path.name)
        shutil.copy(self._path, older)
        self._entries, self._is_older = _Entries(run=self._run, found={}), False
        self._save()

    def once(self, name: str, find: Callable[[], Any]) -> Any:
        if name not in self._entries.found:
            self._entries.found[name] = find()
            self._save()
        return self._entries.found[name]

    def _save(self) -> None:
        with replacing(self._path) as draft:
            draft.write_text(header_text(_KIND, _VERSION, self._entries))
