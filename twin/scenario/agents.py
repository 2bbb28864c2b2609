"""The policies that play in a run, as data; the layers above resolve their names."""

from .fields import Section


class Agents(Section):
    """Scripts or trained policies that act during the run."""
