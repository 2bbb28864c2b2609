"""What a device, a control law or an attack of your own is made of. See docs/studies/plugins.md.

`Number`, `NonNegative`, `Positive` and `Share` (from 0 to 1) are the types of numeric settings.
"""

from .twin.attacks.base.channel import ChannelAttack
from .twin.attacks.base.registering import register_attack
from .twin.attacks.base.sample import Sample, Target, earlier
from .twin.components.base.actions import DeviceEvent
from .twin.components.base.component import register_component
from .twin.components.base.device import Device, DevicePoint, DeviceState
from .twin.components.base.run import Change
from .twin.components.inverter.controls.current_loop import CurrentLoopState, limited, track_current
from .twin.components.inverter.controls.law import (
    ControlLaw,
    Feedback,
    LawState,
    OperatingPoint,
    register_control_law,
)
from .twin.components.inverter.dc.device import Store
from .twin.components.inverter.state import InverterState
from .twin.scenario.fields import NonNegative, Number, Positive, Section, Share, described
from .twin.scenario.units import DeviceSettings
from .twin.simd.noise import gaussian, uniform
from .twin.simd.values import (
    Phasor,
    Real,
    Triple,
    clip,
    conjugate,
    larger,
    norm_squared,
    parts,
    phasor,
    smaller,
    sqrt,
    triple,
    where,
)
from .twin.solver.rotation import lock_phase, turned
from .twin.solver.state import SolverState

__all__ = [
    "Change",
    "ChannelAttack",
    "ControlLaw",
    "CurrentLoopState",
    "Device",
    "DeviceEvent",
    "DevicePoint",
    "DeviceSettings",
    "DeviceState",
    "Feedback",
    "InverterState",
    "LawState",
    "NonNegative",
    "Number",
    "OperatingPoint",
    "Phasor",
    "Positive",
    "Real",
    "Sample",
    "Section",
    "Share",
    "SolverState",
    "Store",
    "Target",
    "Triple",
    "clip",
    "conjugate",
    "described",
    "earlier",
    "gaussian",
    "larger",
    "limited",
    "lock_phase",
    "norm_squared",
    "parts",
    "phasor",
    "register_attack",
    "register_component",
    "register_control_law",
    "smaller",
    "sqrt",
    "track_current",
    "triple",
    "turned",
    "uniform",
    "where",
]
