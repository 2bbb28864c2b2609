"""The one check that every stored format makes of its version."""

from .errors import InputError


def check_version(kind: str, found: object, newest: int) -> int:
    """Return a file's version, or raise `InputError` unless it is one from 1 to `newest`.

    `kind` names the format, as in "dataset". The caller adds the file's path.
    """
    if type(found) is not int or found < 1:
        raise InputError(f"the {kind}'s version is {found!r:.20}, not a whole number from 1")
    if found > newest:
        raise InputError(
            f"the {kind} has version {found}, but this release of gridtwin reads "
            f"version {newest}{' and older' if newest > 1 else ''}; upgrade gridtwin"
        )
    return found
