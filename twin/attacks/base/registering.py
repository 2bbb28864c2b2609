"""Attacks that users write as plain Python functions, and the registration of every attack."""

import inspect
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, TypeVar

from pydantic import create_model

from ...components.base.actions import ATTACKS, Attack
from ...core.arrays import Floats
from ...core.errors import InputError
from ...scenario.distributions import stream_key
from ...scenario.fields import Number
from ...scenario.kinds import type_names
from ...simd.callbacks import call_python, offer
from .channel import ChannelAttack
from .sample import Sample, Target

MEMORY_SIZE = 16


class FunctionAttack(ChannelAttack):
    """An attack whose kernel calls a Python function, with its keywords as settings."""

    function: ClassVar[Any]
    keywords: ClassVar[tuple[str, ...]]

    def numbers(self, target: Target) -> Sequence[float]:
        given = [getattr(self, name) for name in self.keywords]
        return [_key_of(self.type), target.rate_hz, *given, *[0.0] * MEMORY_SIZE]

    @staticmethod
    def tamper(sample: Sample, numbers: Floats) -> float:
        t_s, own = sample.number / numbers[1], numbers[2:]
        value: float = call_python(
            numbers[0], sample.value, t_s, own.ctypes.data, len(own), own.strides[0]
        )
        return value

    @classmethod
    def call(cls, value: float, t_s: float, numbers: Floats) -> float:
        given = dict(zip(cls.keywords, numbers.tolist(), strict=False))
        result: float = cls.function(value, t_s, numbers[len(given) :], **given)
        return result


def _key_of(name: str) -> float:
    return float(stream_key(0, name))


def _from_function(function: Any) -> type[FunctionAttack]:
    name, parameters = function.__name__, list(inspect.signature(function).parameters.values())
    if len(parameters) < 3 or any(x.name in ChannelAttack.model_fields for x in parameters[3:]):
        raise InputError(f"{name} should take value, t_s and memory, and then keys of its own")
    keys: Any = {
        x.name: (Number, ... if x.default is x.empty else x.default) for x in parameters[3:]
    }
    kind: type[FunctionAttack] = create_model(
        name,
        __base__=FunctionAttack,
        __module__=function.__module__,
        __doc__=function.__doc__,
        **keys | {"type": (Literal[name], ...)},
    )
    kind.function, kind.keywords = staticmethod(function), tuple(keys)
    # Pickle then finds the class through the function.
    function.attack, kind.__qualname__ = kind, f"{function.__qualname__}.attack"
    return kind


Registrable = TypeVar("Registrable")


def register_attack(attack: Registrable) -> Registrable:
    """Add a subclass of `ChannelAttack` or `Attack`, or a plain function. Use it as a decorator.

    A function is called as `f(value, t_s, memory, **keys)` for each sample of each channel, and
    returns the value to deliver. `memory` is that channel's own array of 16 zeros, and each further
    parameter becomes a numeric key of the attack. Its `type` is the function's name.
    """
    kind: Any = _from_function(attack) if inspect.isfunction(attack) else attack
    if not (isinstance(kind, type) and issubclass(kind, Attack)):
        raise InputError(f"{attack!r} is neither a function nor a subclass of Attack")
    for name in type_names(kind):
        ATTACKS.add(name, kind, register_attack)
        if issubclass(kind, FunctionAttack):
            offer(_key_of(name), kind.call)
    return attack
