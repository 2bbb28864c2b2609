"""An OpenDSS script as a flat list of statements, with the files that it names. Nothing is run."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ..core.errors import InputError

LARGEST_SCRIPT_BYTES = 50_000_000  # of all its files together, each as often as it is named
DEEPEST_REDIRECT = 20
_LEAST_FILE_BYTES = 1000  # so that many tiny files count too

_QUOTED = r""""[^"]*"?|'[^']*'?|\([^)]*\)?|\[[^\]]*\]?|\{[^}]*\}?"""
_TOKEN = re.compile(rf"(?:!|//).*|({_QUOTED}|(?:[^\s,=!/]|/(?!/))+)\s*(=?)")
_VARIABLE = re.compile(r"@\w+")
_FILE_NAME = re.compile(r"(?i)(?:(?:pq)?csv|sng|dbl)f\w*")
_ARRAY_FILES = ("file", "sngfile", "dblfile")
_COORDINATES = re.compile(r"busc\w*|latl\w*")


class Word(NamedTuple):
    """A value as it is written, with its quotes, and its name unless it is given by position."""

    name: str
    value: str

    @property
    def text(self) -> str:
        return self.value[1:].rstrip("\"')]}").strip() if self.value[0] in "\"'([{" else self.value


class Statement(NamedTuple):
    """One line. The files that it reads are named by their whole paths."""

    place: str  # its file and line
    words: tuple[Word, ...]


def words_of(line: str) -> list[Word]:
    words, name = [], ""
    for token, equals in _TOKEN.findall(line):
        if equals and not name:
            name = token.lower()
        elif token:
            words.append(Word(name, token))
            name = ""
    return words


class Script:
    """Follows `redirect`, `compile` and `var`. As on Windows, a file's letter case is free."""

    def __init__(self, folder: Path, name: str | Path) -> None:
        self._folder, self._size = folder, 0
        self._variables: dict[str, str] = {}
        self._here = PurePosixPath()
        self.files: dict[Path, None] = {}
        self._name = Path(name).as_posix()

    def statements(self) -> Iterator[Statement]:
        return self._included(self._name, "", 0)

    def _included(self, name: str, place: str, depth: int) -> Iterator[Statement]:
        if depth > DEEPEST_REDIRECT:
            raise InputError(f"{place}: files redirect more than {DEEPEST_REDIRECT} deep")
        relative, path = self._file(name, place, ".dss")
        self._here, is_comment = relative.parent, False
        for number, line in enumerate(path.read_text("utf-8-sig", "replace").split("\n"), 1):
            if is_comment := is_comment or line.lstrip().startswith("/*"):
                is_comment = "*/" not in line
                continue
            place = f"{path}:{number}"
            if words := words_of(self._expanded(line, place)):
                yield from self._followed(words, place, depth)

    def _expanded(self, line: str, place: str) -> str:
        def value(found: re.Match[str]) -> str:
            is_assigned = line[found.end() :].lstrip().startswith("=")
            text = found[0] if is_assigned else self._variables.get(found[0].lower(), found[0])
            self._count(len(text), place)
            return text

        return _VARIABLE.sub(value, line) if self._variables else line

    def _followed(self, words: list[Word], place: str, depth: int) -> Iterator[Statement]:
        verb = "" if words[0].name else words[0].value.lower()
        if verb == "var":
            self._variables |= {word.name: word.value for word in words[1:]}
        elif verb in ("c", "r") or (
            len(verb) > 1 and ("redirect".startswith(verb) or "compile".startswith(verb))
        ):
            if len(words) < 2:
                raise InputError(f"{place}: {verb} needs the name of a file")
            here = self._here
            yield from self._included(words[1].text, place, depth + 1)
            if verb.startswith("r"):  # `compile` stays in its file's folder
                self._here = here
        elif _COORDINATES.fullmatch(verb):
            if len(words) > 1 and self._found(self._relative(words[1].text)):  # they only draw
                yield Statement(place, (words[0], Word("", self._quoted(words[1].text, place))))
        else:
            yield Statement(place, tuple(self._with_path(word, place) for word in words))

    def _with_path(self, word: Word, place: str) -> Word:
        if _FILE_NAME.fullmatch(word.name):
            return Word(word.name, self._quoted(word.text, place))
        if "=" not in word.value or word.name in (
            "userdata",
            "shaftdata",
            "dynadata",
            "expression",
        ):
            return word
        inner = words_of(word.value[1:].removesuffix(word.value[-1]))
        if not inner or inner[0].name not in _ARRAY_FILES:
            return word
        rest = [f"{x.name}={x.text}" for x in inner[1:] if f"{x.name}{x.text}".isalnum()]
        whole = " ".join([f"{inner[0].name}={self._quoted(inner[0].text, place)}", *rest])
        return Word(word.name, "{" + whole + "}")

    def _quoted(self, name: str, place: str) -> str:
        path = str(self._file(name, place, "")[1].absolute())
        if set(path) & set('"}\n\r'):
            raise InputError(f"{place}: the path {path!r} has a quote, a brace or a line break")
        return f'"{path}"'

    def _relative(self, name: str) -> PurePosixPath:
        return self._here / name.replace("\\", "/").replace("\0", "")

    def _file(self, name: str, place: str, suffix: str) -> tuple[PurePosixPath, Path]:
        relative = self._found(self._relative(name)) or self._found(self._relative(name + suffix))
        if relative is None or not (path := self._folder / relative).is_file():
            start = f"{place}: " if place else ""
            raise InputError(f"{start}{self._folder / self._relative(name)}: no such file")
        self._count(max(path.stat().st_size, _LEAST_FILE_BYTES), place or str(path))
        self.files[path] = None
        return relative, path

    def _count(self, size: int, place: str) -> None:
        self._size += size
        if self._size > LARGEST_SCRIPT_BYTES:
            raise InputError(f"{place}: a feeder is at most {LARGEST_SCRIPT_BYTES:,} bytes in all")

    def _found(self, relative: PurePosixPath) -> PurePosixPath | None:
        with suppress(OSError):
            if (self._folder / relative).exists():
                return relative
            has_folder = (self._folder / relative).parent.is_dir() or not relative.name
            if relative.name and (
                parent := relative.parent if has_folder else self._found(relative.parent)
            ):
                siblings = sorted((self._folder / (parent / relative.name)).parent.iterdir())
                alike = (x.name for x in siblings if x.name.lower() == relative.name.lower())
                return next((parent / name for name in alike), None)
        return None


def script_files(path: Path) -> list[Path]:
    """Return the files that a script reads, as far as it can be followed."""
    script = Script(path.parent, path.name)
    with suppress(InputError, OSError):
        for _ in script.statements():
            pass
    return list(script.files)
