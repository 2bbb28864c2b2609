"""The policies that play in a run, as data; the layers above resolve their names."""

from typing import Self

from pydantic import model_validator

from ..core.errors import ScenarioError
from .fields import Section, described


class Agents(Section):
    """Each is a script's name, a shipped policy's, or a policy file beside this one."""

    attacker: str | None = described("Adds offsets on the links.", None, min_length=1)
    defender: str | None = described("Decides what the controller is given.", None, min_length=1)
    controller: str | None = described(
        "Plays Control-v0, or Storage-v0 if it was trained there.", None, min_length=1
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.controller and (others := self.given("attacker", "defender")):
            cause = f"cannot play beside the {others[0]}; script that with `attacks` instead"
            raise ScenarioError(("controller",), cause)
        return self
