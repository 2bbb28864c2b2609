"""The diagnosers that watch a run, as data; the layers above resolve their names."""

from .fields import Section


class Observer(Section):
    """A diagnoser that slides over received signals."""
