"""The shadow twin: it follows the signals that it trusts, and answers for the others."""

import copy
import math
from collections.abc import Mapping, Sequence

import numpy as np

from ..components.microgrid_controller.component import Orders
from ..components.scenario import validate_action
from ..components.switchgear import Breaker
from ..core.arrays import Array
from ..core.errors import InputError, suggest
from ..estimation.topology import Topology
from ..network.references import resolve
from ..scenario.document import ScenarioSource
from ..simulation.template import ScenarioTemplate
from ..simulation.twin import Twin
from .equations import Equations
from .known import Plans
from .laws import Laws
from .tracking import Tracker


class Shadow:
    """A phasor copy of the network and of each inverter's control. See docs/models/shadow.md.

    Parameters
    ----------
    scenario
        The plant's. Its events, attacks and drawn values are not looked at.
    error_pu, seed
        For studies: make each parameter of the network and controls this much too high or too low.
    tolerance_pu
        How wrong the shadow assumes that its parameters are.
    confirm_s
        How long a signal must be suspect before it is flagged.

    Attributes
    ----------
    signals
        The `v_v`, `p_w`, `q_var` and `f_hz` of each sensor. The arrays below follow this order.
    values
        What each should read.
    scores
        Each one's smoothed disagreement with that, in deviations.
    is_suspect, is_flagged
        Whether it is left out now, and whether it has been for `confirm_s`.
    """

    def __init__(
        self,
        scenario: ScenarioSource | ScenarioTemplate,
        error_pu: float = 0.0,
        seed: int = 0,
        tolerance_pu: float = 0.05,
        confirm_s: float = 0.15,
    ) -> None:
        self.plans = plans = Plans(scenario, error_pu, seed)
        self.signals, self.tolerance_pu, self.confirm_s = plans.signals, tolerance_pu, confirm_s
        self._laws, self._topology = Laws(plans), Topology()
        self._known: dict[tuple[Topology, bytes], Equations] = {}
        self._tracker, self.time_s = Tracker(plans, self._equations_now()), -math.inf
        count, self._has_begun = len(self.signals), False
        self.received, self.values = np.full(count, np.nan), np.full(count, np.nan)
        self.scores, self._suspect_s = np.zeros(count), np.zeros(count)
        self.is_suspect, self.is_flagged = np.zeros(count, bool), np.zeros(count, bool)

    @property
    def flagged(self) -> list[str]:
        """The sensors with a flagged signal."""
        names = (self.signals[k].partition(".")[0] for k in np.flatnonzero(self.is_flagged))
        return list(dict.fromkeys(names))

    @property
    def repaired(self) -> Array:
        """The received signals, with the shadow's values in place of flagged and lost ones."""
        return np.where(self.is_flagged | np.isnan(self.received), self.values, self.received)

    def read(self, signal: str) -> float:
        """Return what one signal should read."""
        if signal not in self.signals:
            raise InputError(f"the shadow has no {signal!r}{suggest(signal, self.signals)}")
        return float(self.values[self.signals.index(signal)])

    def command(self, set_points: Mapping[str, float]) -> None:
        """Take note of set-points that were sent, named as for `Twin.command`."""
        self._laws.command(set_points, self.time_s)

    def switch(self, **breaker: int | str) -> None:
        """Take note of a breaker, as in `switch(line="cable1", state="open")`."""
        event = validate_action({"type": "breaker", **breaker}, 0, "shadow")
        assert isinstance(event, Breaker)
        element = resolve(self.plans.network, event)
        assert element is not None
        states = dict(self._topology) | {element: event.state == "closed"}
        self._topology = frozenset(states.items())

    def stand(self, topology: Topology) -> None:
        """Take note of every breaker at once, as in `Twin.topology`."""
        self._topology = self.plans.switchings(topology)

    def follow(
        self, twin: Twin, received: Array | None = None, distrusted: Array | None = None
    ) -> None:
        """Look at a twin's received signals, its controller's orders and its breakers."""
        self.stand(twin.topology)
        received = twin.read_cycle(self.signals) if received is None else received
        self.look(twin.time_s, received, twin.controller_orders, distrusted)

    def fork(self) -> "Shadow":
        """Return an independent shadow in the same state."""
        shadow = copy.copy(self)  # a look replaces its arrays, and changes none
        shadow._laws, shadow._tracker = self._laws.copied(), copy.copy(self._tracker)
        return shadow

    def look(
        self,
        time_s: float,
        received: Sequence[float] | Array,
        orders: Orders | None = None,
        distrusted: Array | None = None,
    ) -> None:
        """Take the newest value of each signal. NaN is lost, and a `distrusted` one is left out."""
        received = np.array(received, float)
        left_out = (
            np.zeros(received.shape, bool) if distrusted is None else np.asarray(distrusted, bool)
        )
        if not received.shape == left_out.shape == self.scores.shape:
            raise InputError(f"the shadow takes {len(self.signals)} values, as in its signals")
        if not self.time_s < time_s < math.inf:
            raise InputError(f"a look at {time_s:g} s cannot follow one at {self.time_s:g} s")
        laws, tracker = self._laws, self._tracker
        seconds = min(time_s - self.time_s, 1.0) if self._has_begun else 0.0
        received[~np.isfinite(received)] = np.nan
        self.time_s, self.received = time_s, received
        equations = self._equations_now()
        if not equations.judged_count:  # every sensor's bus is dead
            self.values = received
            self.scores, self._suspect_s = np.zeros((2, len(received)))
            self.is_suspect, self.is_flagged = np.zeros((2, len(received)), bool)
            return
        self._prepare(equations, seconds, orders)
        is_judged, scale = equations.is_judged, self.plans.scale
        signals = np.where(is_judged, received / scale, np.nan)
        may_trust = is_judged & ~left_out
        tracker.fit(
            seconds or math.inf, signals, may_trust, self.is_flagged, laws, self.tolerance_pu
        )
        self.values = np.where(is_judged, tracker.expected[: len(scale)] * scale, received)
        self.scores, self.is_suspect = tracker.scores, tracker.is_suspect
        self._suspect_s = (self._suspect_s + seconds) * self.is_suspect
        self.is_flagged = self.is_suspect & (self._suspect_s >= self.confirm_s - 1e-9)
        if laws.is_learning and not self.is_suspect.any():
            is_unseen = equations.meters_of @ (~may_trust | np.isnan(received))
            unrest = np.where(is_unseen, np.inf, tracker.unrest)
            laws.learn(tracker.expected[equations.laws] - laws.aims, unrest, time_s, seconds)

    def _equations_now(self) -> Equations:
        if (key := (self._topology, self._laws.stiffness.tobytes())) not in self._known:
            self._known[key] = Equations(self.plans, self._topology, self._laws.stiffness)
        return self._known[key]

    def _prepare(self, equations: Equations, seconds: float, orders: Orders | None) -> None:
        laws, controller = self._laws, self.plans.scenario.controller
        if not self._has_begun:
            laws.begin(equations.is_islanded)
            self._has_begun = True
        if equations is not self._tracker.equations:
            self._tracker.change_to(equations)
            laws.expect_new_orders(self.time_s)
        if controller and not orders:
            v, f = (self.signals.index(f"{controller.sensor}.{c}") for c in ("v_v", "f_hz"))
            df_pu = self.received[f] / self.plans.network.f_hz - 1
            laws.restore(df_pu, self.received[v] / equations.nominal_v(v) - 1, seconds)
        laws.follow(orders, equations.is_islanded)
