"""False data that moves a state estimate and leaves its residuals as they were."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import model_validator

from ..core.arrays import Array
from ..core.errors import Place, ScenarioError
from ..network.rows import Element
from ..scenario.distributions import stream_key
from ..scenario.fields import (
    AnyCase,
    Name,
    Number,
    OneOrMore,
    Reference,
    Section,
    Share,
    described,
    phase_letters,
)
from .known_network import KnownNetwork

# Line charging and shunts always leak a little, so the test is whether it would be seen.
SEEN_SIGMA = 0.1
UNCHANGED_PU = 1e-7


class StateError(Section):
    """What a stealthy attack makes the estimate gain at one bus. What is not given is free."""

    bus: Reference = described("The bus.")
    v_pu: Number | None = described("The error in voltage.", None, ge=-0.9, le=1)
    angle_deg: Number | None = described("The error in angle.", None, ge=-90, le=90)
    phases: Annotated[str, phase_letters("abc")] | None = described(
        "On an unbalanced network, the phases that each gain it; by default, their positive "
        "sequence does.",
        None,
    )

    @model_validator(mode="after")
    def _check_aim(self) -> Self:
        if not self.given("v_pu", "angle_deg"):
            raise ValueError("needs v_pu or angle_deg")
        return self


class StealthAims(Section):
    """What a stealthy attacker wants of the estimate, and what it has to work with."""

    errors: list[StateError] = described("The aims, as bus, v_pu and angle_deg.", min_length=1)
    sensors: Annotated[list[Name], OneOrMore] | None = described(
        "The sensors in hand; by default, all.", None, min_length=1
    )
    form: Annotated[Literal["exact", "linear"], AnyCase] = described(
        "h(x + c) - h(x), or Hc.", "exact"
    )
    model_error_pu: Share = described("Deviation of each admittance in the attacker's model.", 0.0)


class Stealth(ABC):
    """Finds a state error c that meets the aims, and changes only what the attacker holds."""

    def __init__(self, known: KnownNetwork, attack: StealthAims, seed: int, place: Place) -> None:
        self.is_exact = attack.form == "exact"
        self._names = [sensor.name for sensor in known.scenario.sensors]
        noise = np.random.default_rng(stream_key(seed, "model error"))
        self._errors: dict[Element | None, float] = {
            e: float(np.exp(attack.model_error_pu * noise.normal())) for e in known.elements
        }
        self._buses = []  # of each aim
        for k, aim in enumerate(attack.errors):
            bus = known.network.find("bus", aim.bus, (*place, "errors", k, "bus"))
            if (node := known.bus_nodes.get(int(bus.element.key))) is None:
                raise ScenarioError((*place, "errors", k), f"{bus} is not energised")
            if node in known.references and aim.angle_deg:
                raise ScenarioError((*place, "errors"), "aims at the angle of the reference bus")
            self._buses.append(bus)
        self.held = {
            known.scenario.sensor_row(name, (*place, "sensors"))
            for name in attack.sensors or self._names
        }

    @abstractmethod
    def offsets(self, values: Mapping[str, float] | Array) -> dict[str, float]:
        """Given honest values, return what to add to each signal in hand."""

    @abstractmethod
    def changed_sensors(self, values: Mapping[str, float], full_scale: Array) -> set[str]:
        """Return the sensors whose signals it changes, given honest values."""

    @abstractmethod
    def _would_do(self, held: Collection[int]) -> bool:
        """Say whether these sensors are enough to meet the aims unseen."""

    def _refuse_if_visible(self, place: Place) -> None:
        if self._would_do(self.held):
            return
        needed = set(range(len(self._names)))
        if not self._would_do(needed):
            cause = (
                "no stealthy vector exists on any sensors: the aims break a bus's zero injection"
            )
            raise ScenarioError((*place, "errors"), cause)
        waiting = [sorted(needed - self.held)]
        while waiting:  # most are not needed, so they are tried in groups
            if self._would_do(needed - set(group := waiting.pop())):
                needed -= set(group)
            elif half := len(group) // 2:
                waiting += [group[half:], group[:half]]
        names = ", ".join(self._names[k] for k in sorted(needed))
        raise ScenarioError(
            (*place, "sensors"),
            f"no stealthy vector exists on these sensors; these would do: {names}",
        )
