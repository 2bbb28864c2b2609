"""How the twin is coupled to outside equipment."""

from .fields import Section


class Hil(Section):
    """A link to outside equipment, which `gridtwin hil` starts."""
