"""The takeover of an inverter's command link."""

from typing import Literal

from pydantic import ConfigDict

from ..components.base.actions import Attack
from ..components.base.run import Change
from ..components.scenario import Scenario
from ..scenario.fields import Name, described
from ..scenario.set_points import SetPointChange
from .base.registering import register_attack


@register_attack
class ForgedCommand(SetPointChange, Attack):
    """Takes over an inverter's command link: these set-points hold, and honest ones are lost."""

    model_config = ConfigDict(extra="allow")

    type: Literal["forged_command"]
    inverter: Name = described("The inverter's name.")

    @property
    def blocks_commands(self) -> bool:
        return True

    def forged_set_points(self) -> dict[str, float]:
        return {f"{self.inverter}.{key}": value for key, value in self.changes.items()}

    def check(self, scenario: Scenario) -> None:
        scenario.check_inverter(self.inverter)
        for key in self.changes:
            scenario.check_set_point(self.inverter, key, (key,))

    def apply(self, change: Change) -> None:
        change.hold(change.run.model.set_point_cells(self.inverter, self.changes))
        change.set(self.inverter, is_cut=1, keep=1, p_offset=0, q_offset=0)
