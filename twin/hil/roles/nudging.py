"""What active defence adds to the set-points of a run on a link."""

import math
import secrets
from typing import Any

from ...components.scenario import Scenario
from ...components.watermark import chip_signs
from ...core.errors import ScenarioError
from ...scenario.distributions import KEY_BITS
from ...scenario.watermark import Watermark
from ..signals import SignalMap

PROBE = "probe"  # the kind of a finding that asks for a round, by `start_s`, `step_s`, `offsets`


def with_secret(scenario: Scenario, probes: bool, key: int | None) -> Scenario:
    """Give a scenario its key. That of a plant outside must not follow from a seed."""
    if not (scenario.hil and (scenario.watermark or probes)):
        return scenario
    watermark = scenario.watermark or Watermark(size_pu=0)
    if key is None and watermark.key is None and scenario.hil.role == "remote":
        key = secrets.randbits(KEY_BITS)
    if key is not None:
        watermark = watermark.model_copy(update={"key": key})
    return scenario.model_copy(update={"watermark": watermark})


def check_wiring(signals: SignalMap, probes: bool) -> None:
    scenario, role = signals.scenario, signals.settings.role
    if role == "monitor" and probes:
        raise ScenarioError(("hil", "role"), "a monitor sends nothing, so it cannot probe")
    if not (watermark := scenario.watermark) or not (watermark.size_pu or probes):
        return
    if role == "monitor" and watermark.key is None:
        raise ScenarioError(("watermark",), "needs the key from which the plant makes its dither")
    sent = {wire.name for wire in signals.sent}
    if role == "remote" and (lacking := [x for x in _ratings_va(scenario) if x not in sent]):
        needs = f"needs {', '.join(lacking)}, for the watermark or the probe"
        raise ScenarioError(("hil", "send"), needs)


def _ratings_va(scenario: Scenario) -> dict[str, float]:
    units = (x for x in scenario.inverters if not x.law.is_open_loop)
    return {f"{x.name}.{key}": x.rating_va for x in units for key in ("p_w", "q_var")}


class Nudges:
    """A probe's steps, and the dither of a plant that cannot make its own."""

    def __init__(self, scenario: Scenario, seed: int) -> None:
        self.ratings_va, self._seed = _ratings_va(scenario), seed
        self._watermark, self._probe = scenario.watermark, dict[str, Any]()
        step_s = scenario.solver_step_s
        self._chip_s = round((scenario.watermark or Watermark()).chip_s / step_s) * step_s
        self.begin(0)

    def begin(self, episode: int) -> None:
        """Start an episode, whose dither is like no other's."""
        self.call_off()
        self._keys = self._watermark and self._watermark.of_episode(self._seed, episode).keys(
            self._seed
        )
        self._chip, self._dither = -1, dict[str, float]()

    def take(self, finding: dict[str, Any]) -> None:
        """Take up a round, unless another observer's is under way."""
        own = self._probe
        if not own or finding["start_s"] >= own["start_s"] + own["steps"] * own["step_s"]:
            self._probe = finding

    def call_off(self) -> None:
        self._probe = {}

    def probe(self, time_s: float) -> dict[str, float]:
        """Return the offset of each set-point that the probe moves now."""
        own = self._probe
        step = math.floor((time_s - own["start_s"]) / own["step_s"] + 1e-6) if own else -1
        is_on = own and 0 <= step < own["steps"]
        return {name: x[step] for name, x in own["offsets"].items()} if is_on else {}

    def dither(self, time_s: float) -> dict[str, float]:
        chip = math.floor(time_s / self._chip_s + 1e-6)
        if self._watermark and self._keys and self._watermark.size_pu and chip != self._chip:
            p, q = (sign * self._watermark.size_pu for sign in chip_signs(self._keys, chip))
            self._chip = chip
            self._dither = {
                name: (p if name.endswith("p_w") else q) * rating_va
                for name, rating_va in self.ratings_va.items()
            }
        return self._dither
