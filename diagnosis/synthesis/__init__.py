"""Generators of labelled table rows, and measures of how good their rows are."""

from .synthesiser import GENERATORS as GENERATORS
from .synthesiser import Synthesiser as Synthesiser
