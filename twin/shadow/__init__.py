"""A second copy of the plant, which tells honest measurements from false ones by physics."""

from .listening import ShadowListener
from .shadow import Shadow

__all__ = ["Shadow", "ShadowListener"]
