"""How far a real plant may stray from its scenario."""

from typing import Any

import numpy as np
from pydantic import Field

from ...twin.scenario.distributions import KEY_BITS, stream_key
from ...twin.scenario.fields import Section, Share


class World(Section):
    """The most of each shift; zero turns it off. Equipment is in pu of the inverters' rating."""

    chance_pu: Share = 0.3  # that a case has each shift; some cases have few, and some many
    least_pu: Share = 0.0  # the smallest that a shift is drawn, as a share of its most
    single_phase_pu: Share = 0.06
    unbalance_pu: float = Field(0.025, ge=0, le=0.2)
    thd_pu: float = Field(0.06, ge=0, le=0.3)
    frequency_hz: float = Field(0.6, ge=0, le=5)
    gain_pu: float = Field(0.035, ge=0, le=0.5)  # of the currents
    voltage_gain_pu: float = Field(0.035, ge=0, le=0.5)
    phase_deg: float = Field(1.0, ge=0, le=10)
    offset_pu: float = Field(0.001, ge=0, le=0.1)  # of full scale, as the noise is
    noise_pu: float = Field(0.012, ge=0, le=0.2)
    line_pu: float = Field(0.05, ge=0, le=0.9)
    filter_pu: float = Field(0.05, ge=0, le=0.9)
    charging_pu: Share = 0.9
    reactive_pu: Share = 0.3
    idle_pu: Share = 0.1  # the share of sound inverters that are idle
    switching_pu: Share = 0.06  # the share of cases with the other model of the bridge
    motor_pu: Share = 0.1
    transformer_pu: Share = 0.1
    capacitor_pu: Share = 0.15
    rectifier_pu: Share = 0.15
    own_equipment_pu: Share = 0.35  # the share of cases that switch the plant's own in its place

    @classmethod
    def only(cls, **sizes: Any) -> "World":
        """Return a world in which every case has these shifts at their most, and no others."""
        always = {"chance_pu": 1, "least_pu": 1}
        return cls(**dict.fromkeys(cls.model_fields, 0) | always | sizes)

    def drawn(self, name: str, seed: int) -> tuple[float, np.random.Generator]:
        """Return a shift's size in one case, and a stream that no other shift moves."""
        rng = np.random.default_rng(stream_key(seed, f"world/{name}"))
        spread = min(self.chance_pu, 1 - self.chance_pu)
        chance = self.chance_pu + spread * (2 * stream_key(seed, "world") / 2**KEY_BITS - 1)
        is_there, share = rng.random() < chance, rng.uniform(self.least_pu, 1)
        return getattr(self, name) * share * is_there, rng
