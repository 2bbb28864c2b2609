"""MATLAB's values in Python, whichever version of file they came from.

A structure is a dict, a cell array or an array of structures is a list, and text is a str.
Numbers are an array with MATLAB's dimensions.
"""

from typing import NamedTuple

DEEPEST = 32


class Opaque(NamedTuple):
    """A value that is not read, such as an object."""

    kind: str  # its class
