"""Generators of labelled table rows, and measures of how good their rows are."""

from typing import TYPE_CHECKING

from ...twin.core.lazy import loader

if TYPE_CHECKING:
    from .synthesiser import GENERATORS as GENERATORS
    from .synthesiser import Synthesiser as Synthesiser

# Looking for a method imports every package here, and these need torch.
__getattr__ = loader(__name__, dict.fromkeys(("GENERATORS", "Synthesiser"), ".synthesiser"))
