"""What features of a storage station's ten signals share: window, per unit and sequences."""

import torch
from torch import Tensor, nn

from ...twin.core.errors import InputError
from ...twin.core.phases import FORTESCUE
from ..core.phasors import Phasor
from ..data.channels import quantity_of
from ..data.spec import Spec
from . import STATION_CHANNELS
from .nodes import FREQUENCY

TRANSIENT_CYCLES = 3  # the end of a window; all before it is the steady part
_FEWEST_SAMPLES_A_CYCLE = 8


class StationFeatures(nn.Module):
    """The base of a module from raw windows (n, 10, samples) to features."""

    per_unit: Tensor
    to_sequences: Tensor

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        _check(spec)
        self.cycle_samples = round(spec.samples_per_cycle)
        bases = torch.tensor([spec.full_scale[name] for name in spec.channels])
        bases[FREQUENCY] = spec.f_hz
        fortescue = torch.tensor(FORTESCUE, dtype=torch.complex64)
        self.keep(
            per_unit=1 / bases[:, None], to_sequences=torch.stack([fortescue.real, fortescue.imag])
        )

    def sequences(self, phases: Phasor) -> Phasor:
        """Map a, b and c on the last axis to the zero, positive and negative sequence."""
        return phases @ Phasor(*self.to_sequences)

    def keep(self, **constants: Tensor) -> None:
        for name, value in constants.items():
            self.register_buffer(name, value, persistent=False)


def _check(spec: Spec) -> None:
    if tuple(map(quantity_of, spec.channels)) != STATION_CHANNELS or spec.features:
        raise InputError(
            f"this method needs windows of {', '.join(STATION_CHANNELS)}, as the hess_station "
            f"recipe makes, but the data has {', '.join(spec.columns):.200}"
        )
    if missing := [name for name in spec.channels if not spec.full_scale.get(name, 0) > 0]:
        raise InputError(f"this method works in per unit, and needs a full_scale for {missing[0]}")
    cycle = spec.samples_per_cycle
    is_whole = cycle % 1 == 0 and spec.window % cycle == 0
    if not is_whole or cycle < _FEWEST_SAMPLES_A_CYCLE or spec.window <= TRANSIENT_CYCLES * cycle:
        raise InputError(
            f"this method needs over {TRANSIENT_CYCLES} whole cycles of {_FEWEST_SAMPLES_A_CYCLE} "
            f"or more whole samples, but a window has {spec.window} and a cycle {cycle:g}"
        )
