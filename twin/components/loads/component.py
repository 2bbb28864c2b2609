"""Consumers, sized to draw their power at the voltage that they start with."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from ...core.arrays import Array
from ...core.errors import Place, ScenarioError
from ...network.consumers import addressed, apply_demands, demanded, power_terms
from ...network.limbs import Limbs
from ...network.modes import TO_SEQUENCES, applied
from ...network.network import Network
from ...network.phasors import detuned, reactive_parts
from ...network.references import resolve
from ...network.rows import Element
from ...scenario.changes import Demand
from ...simd.compiling import Kernel
from ...simd.layout import Struct
from ...simd.memory import ALL, Memory
from ...solver.companion import companion
from ...solver.state import AFTER_CUT, AFTER_JUMP, BranchState, NodeState, SolverState
from ...solver.steady_state import SteadyState
from ...solver.step import Stage
from ..base.actions import Event
from ..base.assembly import Assembly, Build, Wants
from ..base.component import Component, matched_rows, register_component
from ..base.run import Change, Run
from .earthing import note_lost_earth
from .following import FollowerTables, GridFollowingSource, drive_followers
from .islanding import note_islands
from .laws import fill_laws, laws_of

# A follower's parallel conductance, per unit of its power. A bare current source on an inductive
# network would leave the trapezoid ringing.
_FOLLOWER_CONDUCTANCE_PU = 0.5
# Real loads leave at a current zero. Cutting their current at once would make a surge instead.
_FADING_TIME_S = 2e-3
_FADED_AFTER_S = 20 * _FADING_TIME_S
# A capacitor's voltage can differ from its bus's only across some resistance.
_LEAST_LOSS_TANGENT = 1e-7
_MOST_SHED_PU = 2.0  # of a capacitor's usual peak current; an inrush is no current to fade


def _want_demand(network: Network, demand: Demand, wants: Wants, place: Place) -> Element | None:
    if element := resolve(network, demand, place):
        if element in wants.profiled and demand.given("p_w", "q_var"):
            raise ScenarioError(
                place, f"{network[element]} follows a profile, so it takes only scale"
            )
        wants.changed.add(element)
    return element


class LoadStep(Demand, Event):
    """Changes an element's power, or connects one that is out of service.

    With `scale` and no element, it acts on every load in service.
    """

    type: Literal["load_step"]

    def want(self, network: Network, wants: Wants, place: Place) -> None:
        _want_demand(network, self, wants, place)

    def switching(self, network: Network) -> tuple[Element, bool] | None:
        element = resolve(network, self)
        return element and (element, True)

    def apply(self, change: Change) -> None:
        run, circuit, loads = change.run, change.run.model.circuit, change.run.model.part(Loads)
        power, rated = loads.power[run.lane].copy(), loads.rated_power[run.lane]
        for row in addressed(run.instance.network, circuit, self):
            element = circuit.consumers[row].element
            if self.given("p_w", "q_var"):
                wanted = demanded(power[row], self, element.kind, loads.limbs.shares[row])
            else:
                wanted = rated[row] * (1 if self.scale is None else self.scale)
            power[row] = change.layered(("power", element), power[row].copy(), wanted)
        loads.change(run, power)


@register_component
class Loads(Component):
    """Series R-L or R-C impedances, and grid-following sources for what can generate.

    A source holds its power from 85% to 115% of its starting voltage. Profiles change `terms` and
    `scale` before `stamp`. Each consumer is asked for `power`, and its branch takes `drawn`. These
    differ for an induction motor, whose branch here is only its capacitor.
    """

    name = "loads"
    structs = (FollowerTables,)
    events = (LoadStep,)
    lane_arrays = ("power", "rated_power", "drawn", "u", "v", "stretch", "law")

    @classmethod
    def kernels(cls, kinds: Sequence[type]) -> Mapping[Stage, Kernel]:
        return {Stage.DRIVE: drive_followers}

    @classmethod
    def want(cls, scenario: Any, network: Network, wants: Wants) -> None:
        for k, profile in enumerate(scenario.profiles):
            if element := resolve(network, profile, ("profiles", k)):
                if element in wants.profiled:
                    raise ScenarioError(
                        ("profiles", k), f"{network[element]} already follows a profile"
                    )
                wants.profiled.add(element)
        for k, change in enumerate(scenario.loads):
            _want_demand(network, change, wants, ("loads", k))
        wants.constant.update(laws_of(scenario.loads, network))

    def __init__(self, build: Build) -> None:
        self.circuit, consumers = build.circuit, build.circuit.consumers
        self.branches = np.array([c.branch for c in consumers], int)
        self.is_follower = np.array([c.is_follower for c in consumers], bool)
        self.is_machine = np.array([c.is_machine for c in consumers], bool)
        self.is_replaced = self.is_machine.copy()  # another component draws its power
        self.follower_rows = np.cumsum(self.is_follower) - 1
        self.terms, self.limbs = power_terms(self.circuit), Limbs(self.circuit)
        self.scale = np.ones(self.terms.shape[:2])  # the share of its terms that each starts with
        self._fading_steps = math.ceil(_FADED_AFTER_S / build.step_s)

    def stamp(self, build: Build) -> None:
        changes = [scenario.loads for scenario in build.scenarios]
        apply_demands(self.terms, build.first.network, self.circuit, changes, self.limbs.shares)
        build.demand = self.terms * self.scale[..., None, None]

    def settle(self, build: Build) -> None:
        steady, consumers = build.steady, self.circuit.consumers
        self.step_angle, buses = steady.step_angle, np.array([c.bus_node for c in consumers], int)
        nominal_v = steady.nominal_v[:, buses, None]
        self.v = steady.v[:, buses]
        self.v = np.where(self.v[..., :1] == 0, nominal_v * [1, 0, 0], self.v)
        u_pu = self.limbs.or_nominal(self.limbs.voltages(self.v / nominal_v))
        self.rated_power = self.limbs.power(self.terms, u_pu)[0]
        self.u, self.stretch = u_pu * nominal_v, steady.stretch(buses)[..., None]
        self.power = self.rated_power * np.array([c.is_on for c in consumers], bool)[:, None]
        self.drawn = self.power * ~self.is_replaced[:, None]

        steady.y[:, self.branches], self._pushing = self._sized(ALL)
        self.law = np.zeros((len(self.v), self.is_follower.sum(), 2), complex)
        if len(followers := self.branches[self.is_follower]):
            fill_laws(self.law, build, self.limbs.parts(self.terms, u_pu)[:, self.is_follower])
            self._is_live = steady.v[:, steady.net.end[followers], 0] != 0
            emf = self._pushing * self.scale[:, self.is_follower, None] + self._followed(ALL)
            emf = applied(TO_SEQUENCES, emf) * self._is_live[..., None]
            steady.v[:, steady.net.start[followers]] = emf

    def settle_capacitors(self, steady: SteadyState, power: Array) -> None:
        """Size the motors' capacitors, from powers over (lane, motor)."""
        self.drawn[:, self.is_machine] = power[..., None] / self.drawn.shape[-1]
        steady.y[:, self.branches[self.is_machine]] = self._sized(ALL)[0][:, self.is_machine]

    def _sized(self, lanes: Any) -> tuple[Array, Array]:
        """Return each admittance by mode or limb, and what a follower's EMF adds to its voltage."""
        circuit, power, u = self.circuit, self.drawn[lanes], self.u[lanes]
        y = detuned(power.conj() / np.abs(u) ** 2, 1 / self.stretch[lanes])
        y = np.where(y.imag > 0, np.maximum(y.real, _LEAST_LOSS_TANGENT * y.imag) + 1j * y.imag, y)
        power, u = power[:, self.is_follower], u[:, self.is_follower]
        y[:, self.is_follower] = _FOLLOWER_CONDUCTANCE_PU * np.abs(power) / np.abs(u) ** 2
        if circuit.is_balanced:
            is_earthed = np.array([not (c.is_delta or c.is_follower) for c in circuit.consumers])
            y = np.concatenate([y, y, y * is_earthed[:, None]], axis=-1)
        else:
            y *= 2  # a limb's phasor is its peak
        return y, self.limbs.as_branches(-u * np.sign(power).conj() / _FOLLOWER_CONDUCTANCE_PU)

    def _followed(self, lanes: Any) -> Array:
        """Return the voltages that the followers start with, by mode or limb."""
        return self.limbs.as_branches(self.u[lanes] * (self.limbs.shares > 0))[:, self.is_follower]

    def _waveform(self, pushing: Array, lanes: Any) -> dict[Any, Array]:
        own, heading = GridFollowingSource, np.sign(self.v[lanes][:, self.is_follower, :1])
        i, v = pushing / heading, self._followed(lanes) / heading
        power, law = self.drawn[lanes][:, self.is_follower].sum(axis=-1)[..., None], self.law[lanes]
        shares = (power.real * law.real + 1j * power.imag * law.imag) / np.where(power, power, 1)
        return {
            own.cosine: i.real,
            own.sine: -i.imag,
            own.v_cosine: v.real,
            own.v_sine: -v.imag,
            own.per_square_v: 2 / (np.abs(v) ** 2).sum(axis=-1),
            own.current_share: shares[..., 0].conj(),
            own.impedance_share: shares[..., 1].conj(),
        }

    def rows(self) -> Mapping[type[Struct], int]:
        return {GridFollowingSource: int(self.is_follower.sum())}

    def load(self, build: Build, memory: Memory) -> None:
        steady, own = build.steady, GridFollowingSource
        memory.fill({SolverState.tail_decay: math.exp(-build.step_s / _FADING_TIME_S)})
        if not len(branches := self.branches[self.is_follower]):
            return
        nodes, v = steady.net.end[branches], self.v[:, self.is_follower, 0]
        memory.fill(
            {
                own.source: [steady.source_rows[branch] for branch in branches],
                own.rotor: np.sign(v),
                own.speed: steady.flow.speed[:, nodes],
                own.level: self._is_live,
                own.scale: self.scale[:, self.is_follower],
                **self._waveform(self._pushing, ALL),
            }
        )

    def resize(self, memory: Memory, lane: int) -> None:
        """Make one lane's consumers draw what `drawn` now says."""
        lanes = slice(lane, lane + 1)
        y, pushing = self._sized(lanes)
        memory.put(lane, companion(y[0], self.step_angle), self.branches)
        memory.put(lane, {k: x[0] for k, x in self._waveform(pushing, lanes).items()}, ALL)

    def change(self, run: Run, power: Array) -> None:
        """Change one lane's powers in mid-run."""
        self.power[run.lane] = power
        self._draw(run, np.where(self.is_replaced[:, None], self.drawn[run.lane], power))

    def switch_capacitors(self, run: Run, power: Array) -> None:
        """Change what one lane's motors' capacitors draw."""
        drawn = self.drawn[run.lane].copy()
        drawn[self.is_machine] = power[:, None] / drawn.shape[-1]
        self._draw(run, drawn)

    def _draw(self, run: Run, power: Array) -> None:
        """Resize one lane's branches, and have the solver take them up.

        An inductor keeps its current, and current that is shed fades. Capacitance that is added
        comes uncharged, as through a breaker.
        """
        memory, lane = run.model.memory, run.lane
        which = ~self.is_follower & (power != self.drawn[lane]).any(axis=-1)
        rows, lanes = self.branches[which], slice(lane, lane + 1)
        before, after = (np.abs(x[which]).sum(axis=-1) for x in (self.drawn[lane], power))
        share = (1 - after / np.maximum(before, after))[:, None]
        u = run.get(NodeState.v, memory.view(BranchState.start)[0, rows])
        if not self.circuit.is_balanced:
            u = applied(self.limbs.matrices[which], u)
        g, h = run.get(BranchState.g, rows), run.get(BranchState.h, rows)
        tail = run.get(BranchState.tail, self.branches)
        tail[self.is_follower] += self._follower_currents(run)
        y_before = self._sized(lanes)[0][0, which]
        self.drawn[lane] = power
        self.resize(memory, lane)
        tail[self.is_follower] -= self._follower_currents(run)

        r_before, x_before, was_inductor = reactive_parts(y_before, False)
        r, x, is_inductor = reactive_parts(self._sized(lanes)[0][0, which], False)
        i = g * u + h
        kept = np.divide(x, x_before, np.zeros_like(x), where=~was_inductor).clip(0, 1)
        capacitor_v = kept * (u - r_before * i)
        most = np.where(
            was_inductor, np.inf, _MOST_SHED_PU * np.abs(y_before * self.u[lane, which])
        )
        i = i.clip(-most, most)
        tail[which] += share * i
        i = np.divide(u - capacitor_v, r, (1 - share) * i, where=~is_inductor)
        run.put({BranchState.h: i - g * u}, rows)
        run.put({BranchState.tail: tail}, self.branches)
        # More damping than a breaker's would take the top off a capacitor's transient.
        is_closing = not (is_inductor.all() or share.any())
        run.damp(AFTER_JUMP if is_closing else AFTER_CUT)
        run.put({SolverState.fading_steps: self._fading_steps, SolverState.is_stale: 1})

    def _follower_currents(self, run: Run) -> Array:
        """Return what each follower would push now at its starting voltage, if it is live."""
        own = GridFollowingSource
        fields = own.cosine, own.sine, own.rotor, own.level, own.scale
        cosine, sine, rotor, level, scale = (run.get(field, ALL) for field in fields)
        g = run.get(BranchState.g_wanted, self.branches[self.is_follower])
        rotor = (rotor * scale * level.clip(0, 1))[:, None]
        return np.asarray(g * (cosine * rotor.real + sine * rotor.imag))

    def begin(self, run: Run) -> None:
        note_lost_earth(run, self.power[run.lane])

    def notice(self, run: Run, event: Event) -> None:
        if event.can_switch or isinstance(event, LoadStep):
            note_lost_earth(run, self.power[run.lane])
        if event.can_switch:
            note_islands(run)

    def carry_over(self, old: Assembly, new: Assembly, structs: Sequence[type[Struct]]) -> None:
        before, followers = old.part(Loads), []
        for a, b in matched_rows(*((c.element for c in x.circuit.consumers) for x in (old, new))):
            for name in ("power", "rated_power", "drawn", "u", "v"):
                getattr(self, name)[:, b] = getattr(before, name)[:, a]
            if before.is_follower[a]:
                followers.append((before.follower_rows[a], self.follower_rows[b]))
                self.law[:, followers[-1][1]] = before.law[:, followers[-1][0]]
        self.resize(new.memory, 0)
        # A follower that is new takes its phase from its bus.
        own = GridFollowingSource
        nodes = new.memory.view(BranchState.end)[0, self.branches[self.is_follower]]
        v = new.memory.get(0, NodeState.v, nodes)
        new.memory.fill({own.rotor: np.exp(1j * np.arctan2(v[:, 1], v[:, 0]))})
        new.memory.copy_rows(old.memory, old.memory.lane_fields(own), followers)
