"""Attack-v0 and Defend-v0: the duel for one learner, whose opponent is a script or a policy.

Random offsets on every signal raise an alarm at once, so an attacker that explores them learns
nothing, and only some of a defender's choices matter. Each therefore learns along a few directions.
"""

from typing import Any, ClassVar

import numpy as np

from ....twin.core.arrays import Floats
from ....twin.simulation.template import ScenarioTemplate
from ....twin.simulation.twin import Twin
from ...core.players import roles_in
from ...core.registry import register_task
from ...core.task import Focus
from .game import DuelGame
from .rules import TRUSTED_WITHIN

_UNNOTICED = 1.0  # deviations of residual, from a whole offset along one direction
_ALONE_PU = 0.1  # of a whole offset: about what one voltage can be off unnoticed
_TRAINING = {"steps": 100_000, "lanes": 32, "rollout": 32, "batch": 256, "learning_rate": 3e-3}
_TRAINING |= {"gamma": 0.95, "gae_lambda": 0.9}
# Deception pays at once for a good choice, which the plant would show only a second later.
# Replacing an honest signal rids it of noise, and the false alarm's weight must outdo that gain.
_DEFENCE = {"shadow": True, "weights": {"false_alarm": 0.03, "deception": 1.0}}
_POOL = ["idle", "bias", "stealthy", "erratic"]


class _Side(DuelGame):
    is_game = is_default = False

    def _channels_and_readings(self) -> tuple[Any, Any]:
        """Return each action's channel, and whether the controller reads its link."""
        controller = self.scenario.controller
        links, channels = np.array([signal.split(".") for signal in self.specs[0].actions]).T
        return channels, links == (controller.sensor if controller else "")


@register_task
class AttackTask(_Side):
    """The attacker's side of the duel: move the plant by false data, and stay undetected."""

    name, agent_name = "Attack-v0", "attacker"
    opponents: ClassVar = {"defender": "idle"}
    training: ClassVar = _TRAINING | {"log_std": -1.6}

    def focus(self) -> Focus:
        signals, twin = list(self.specs[0].actions), Twin(self.template)
        sizes = self.settings.size_pu * twin.recording().full_scale[self.places]
        rows = _attacks(unseen_offsets(twin, signals, sizes), *self._channels_and_readings())
        return Focus(rows, ["*.v_v", "*.f_hz", "alarm*", "detected"], low=-1.0)


@register_task
class DefendTask(_Side):
    """The defender's side of the duel: trust, hold or replace each signal."""

    name, agent_name, policy_keys = "Defend-v0", "defender", ("links", "shadow")
    opponents: ClassVar = {"attacker": "bias"}
    training: ClassVar = _TRAINING | {
        "log_std": -2.0,
        "gamma": 0.8,
        "steps": 40_000,
        "imitation": 120_000,
        "learning_rate": 2e-4,
    }

    @classmethod
    def training_options(cls, template: ScenarioTemplate) -> dict[str, Any]:
        written = template.document.tree.get("task") or {}
        pool = {} if "attacker" in roles_in(template) else {"opponent": _POOL}
        return pool | {key: value for key, value in _DEFENCE.items() if key not in written}

    def focus(self) -> Focus:
        """Trust or replace each voltage and frequency, and all that the controller reads.

        It never holds: the controller would integrate one sample's noise for as long. False powers
        on other links are left to the shadow, which has nothing to go by without any.
        """
        channels, is_read = self._channels_and_readings()
        rows = np.diag(is_read | np.isin(channels, ("v_v", "f_hz")))
        # Powers would only be learnt by heart.
        observed = ["*.v_v", "*.f_hz", "score.*", "suspect.*", "alarm*"]
        observed += self.verdicts.labels if self.verdicts else []
        return Focus(rows, observed, 0.0, self.false_signals, TRUSTED_WITHIN)


def unseen_offsets(twin: Twin, signals: list[str], sizes: Floats) -> Floats:
    """Return the projection of offsets, in units of `sizes`, on those that leave no residual."""
    estimator = twin.estimator
    places = np.array(estimator.signals)[:, None] == np.array(signals)
    _, residuals, directions = np.linalg.svd(estimator.unexplained(places * sizes))
    seen = directions[: np.count_nonzero(residuals > _UNNOTICED)]
    return np.asarray(np.eye(len(signals)) - seen.T @ seen)


def _attacks(unseen: Floats, channels: Any, is_read: Any) -> list[Floats]:
    """All voltages together, the controller's own readings, all frequencies, and every
    false flow that fits the network."""
    together = unseen @ (channels == "v_v")
    flows = unseen * np.isin(channels, ("p_w", "q_var"))
    directions, sizes, _ = np.linalg.svd(
        flows - np.outer(together, together @ flows) / max(together @ together, 1e-9)
    )
    stealthy = [x / max(np.abs(x).max(), 0.1) for x in (together, *directions.T[sizes > 0.5])]
    is_frequency = channels == "f_hz"
    own = [_ALONE_PU * (is_read & (channels == "v_v")), 0.5 * (is_read & is_frequency)]
    return [stealthy[0], *own, is_frequency, *(0.5 * x for x in stealthy[1:])]
