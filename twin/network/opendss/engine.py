"""Hands a script to OpenDSS's engine, but only what describes the circuit.

A script can also write files, start programs and load libraries. So each statement is taken apart
here and written anew with every name in full, and the engine never sees the user's own text.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from ...core.errors import InputError, suggest
from ...io.dss_script import Statement, Word

MOST_SOLUTIONS = 200
_LARGEST = {
    **dict.fromkeys(("phases", "nphases", "nconds"), 24),
    **dict.fromkeys(("windings", "numsteps"), 64),
    **dict.fromkeys(
        ("maxiterations", "maxcontroliter", "miniterations", "numallociterations"), 10_000
    ),
    **dict.fromkeys(("npts", "numharm", "seasons", "nvariables"), 10_000_000),
}
_EDITING = ("new", "edit", "batchedit", "select")
_CONTINUING = ("more", "m", "~")
_SOLVING = ("solve", "calcvoltagebases", "allocateloads", "setloadandgenkv")
_PLAIN = (
    "clear", "clearall", "enable", "disable", "open", "close", "setkvbase", "buscoords",
    "latlongcoords", "setbusxy", "makebuslist", "reprocessbuses", "remove", "reduce", *_SOLVING[1:],
)  # fmt: skip
_UNSUPPORTED = ("makeposseq", "reconductor", "rephase", "distribute", "estimate", "obfuscate")
_OPTIONS = (
    "voltagebases", "loadmult", "genmult", "defaultbasefrequency", "basefrequency", "earthmodel",
    "controlmode", "algorithm", "maxiterations", "maxcontroliter", "miniterations", "tolerance",
    "allocationfactors", "cfactors", "numallociterations", "loadmodel", "year", "%growth",
    "longlinecorrection", "allowduplicates", "neglectloady", "reduceoption", "keepload", "zmag",
)  # fmt: skip
_LIBRARIES = ("usermodel", "shaftmodel", "dynadll")
_WRITING = ("debugtrace", "memorymapping", "action")
_SWITCHING = ("swtcontrol", "fuse", "relay", "recloser")  # their `action` only opens or closes


def new_engine() -> Any:
    import opendssdirect

    # This holds for all engines. A new one would go back to where the library was imported.
    opendssdirect.Basic.AllowChangeDir(False)
    engine = opendssdirect.NewContext()
    engine.Basic.AllowEditor(False)
    return engine


@cache
def _vocabulary() -> tuple[Any, list[str], list[str], list[str]]:
    """Return a spare engine, and the names of commands, options and classes in OpenDSS's order."""
    spare = new_engine()
    spare.Command("new circuit.spare")
    lists = spare.Executive
    commands = [lists.Command(k + 1).lower() for k in range(lists.NumCommands())]
    options = [lists.Option(k + 1).lower() for k in range(lists.NumOptions())]
    return spare, commands, options, [name.lower() for name in spare.Basic.Classes()]


@cache
def property_names(kind: str) -> list[str]:
    from opendssdirect import DSSException

    spare = _vocabulary()[0]
    with suppress(DSSException):  # a control with nothing to control is made all the same
        spare.Command(f"new {kind}.spare")
    return [name.lower() for name in spare.Element.AllPropertyNames()]


def _in_full(word: str, names: Sequence[str], what: str) -> str:
    """Expand an abbreviation as OpenDSS does: to the first name that starts with it."""
    if word in names:
        return word
    if word and (name := next((name for name in names if name.startswith(word)), None)):
        return name
    raise InputError(f"{word!r:.40} is no {what}{suggest(word, names)}")


def _named(words: Iterable[Word], names: Sequence[str], what: str) -> Iterator[Word]:
    """Give every value its name. One that has none is for the property after the last."""
    position = -1
    for word in words:
        position = names.index(_in_full(word.name, names, what)) if word.name else position + 1
        if position >= len(names):
            raise InputError(f"{word.value!r:.40} comes after the last {what}")
        if (most := _LARGEST.get(name := names[position])) and not _is_within(word.text, most):
            raise InputError(f"{name} is {word.text!r:.40}, but should be a number up to {most:,}")
        yield Word(name, word.value)


def _is_within(text: str, most: int) -> bool:
    with suppress(ValueError):
        return 0 <= float(text) <= most
    return False


def _written(words: Iterable[Word]) -> str:
    return " ".join(f"{name}={value}" if name else value for name, value in words)


class Interpreter:
    """Runs statements on an engine of its own, and keeps the names of what it left out."""

    def __init__(self) -> None:
        self.engine = new_engine()
        self.skipped: dict[str, None] = {}
        self._active, self._solutions = "", 0

    def run(self, statement: Statement) -> None:
        from opendssdirect import DSSException

        try:
            for command in self._commands(statement.words):
                self.engine.Command(command)
        except InputError as error:
            raise InputError(f"{statement.place}: {error}") from None
        except DSSException as error:
            raise InputError(f"{statement.place}: {gist(error)}") from None

    def _commands(self, words: Sequence[Word]) -> Iterator[str]:
        first, rest = words[0], words[1:]
        if first.name:  # `Line.l1.r1=2`, or `r1=2` of the object in hand
            owner, _, name = first.name.rpartition(".")
            if owner and "." not in owner:
                owner = f"{self._active.partition('.')[0]}.{owner}"
            yield self._edit("edit", owner or self._active, [Word(name, first.value), *rest])
            return
        verb = _in_full(first.value.lower(), _vocabulary()[1], "command of OpenDSS")
        self._solutions += verb in _SOLVING
        if self._solutions > MOST_SOLUTIONS:
            raise InputError(f"a script solves its circuit at most {MOST_SOLUTIONS} times")
        if verb in _EDITING and rest:
            yield self._edit(verb, rest[0].text.lower(), () if verb == "select" else rest[1:])
        elif verb in _CONTINUING:
            yield self._edit("edit", self._active, rest)
        elif verb in ("set", "solve"):
            yield from (f"set {_written([option])}" for option in self._options(rest))
            yield from ["solve"] * (verb == "solve")
        elif verb in _PLAIN:
            yield f"{verb} {_written(rest)}"
        elif verb in _UNSUPPORTED:
            raise InputError(f"cannot follow the command {verb}; save the circuit that it gives")
        else:
            self.skipped[verb] = None

    def _options(self, words: Iterable[Word]) -> Iterator[Word]:
        for word in _named(words, _vocabulary()[2], "option"):
            if word.name in _OPTIONS:
                yield word
            elif word.name in ("object", "element"):
                self._active = word.text.lower()
            elif word.name == "mode" and not word.text.lower().startswith("s"):
                self.skipped[f"mode={word.text:.20}"] = None

    def _edit(self, verb: str, owner: str, words: Iterable[Word]) -> str:
        kind, _, name = owner.partition(".")
        if not name or '"' in name or owner.startswith("@"):
            raise InputError(f"needs an object, such as Line.l1, and not {owner!r:.40}")
        if kind == "circuit":
            kind, self._active = "vsource", "vsource.source"
        elif kind in _vocabulary()[3]:
            self._active = self._active if verb == "batchedit" else owner
        else:
            raise InputError(
                f"{kind!r:.40} is no class of OpenDSS{suggest(kind, _vocabulary()[3])}"
            )
        kept = []
        for word in _named(words, property_names(kind), f"property of a {kind}"):
            if word.name in _LIBRARIES and word.text.lower() not in ("", "none"):
                raise InputError(f"{owner} cannot be modelled: its {word.name} is a library")
            is_harmless = word.name == "action" and (
                kind in _SWITCHING or (kind == "loadshape" and word.text.lower().startswith("n"))
            )
            if is_harmless or word.name not in (*_WRITING, *_LIBRARIES):
                kept.append(word)
        return f'{verb} "{owner}" {_written(kept)}'


def gist(error: Exception) -> str:
    """Return the engine's own message on one line."""
    return " ".join(str(error.args[-1]).split())[:300]
