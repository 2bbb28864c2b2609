"""The power flow of a per-phase circuit: Newton's method on all three sequences together.

Each node has three complex unknowns, and three balances of current. A change is `basis` times
(growth + j angle), and a balance is weighed by the conjugate of `basis`. Where a source holds
a voltage, that is the basis, so that angle and magnitude go with P and Q, as in any flow.
"""

import numpy as np

from ..core.arrays import Array
from .circuit import Circuit, summed
from .flow_problem import FlowProblem
from .islands import DEAD
from .lane_systems import LaneSystems
from .modes import SEQUENCES, TO_SEQUENCES, applied


class PhaseFlow(FlowProblem):
    """Arrays of matrices are over (lane, item, 3, 3), from sequences to sequences."""

    settled_pu = 1e-8  # an unearthed winding's voltage to earth is known no better

    def __init__(self, circuit: Circuit, terms: Array, step_angle: float) -> None:
        super().__init__(circuit, terms, step_angle)
        self._read_branches()
        self._is_anchor = self.is_known[:, 1] & (self.leader != DEAD)
        self._held_v = np.abs(self.v[..., 0]) * self._is_anchor
        self._read_single_phases()
        self._lay_out()
        self._slopes, self._is_starting = np.zeros(1), False

    def _read_branches(self) -> None:
        """Find the matrices from each end's voltages to the limbs, and from limb currents back."""
        circuit, net = self.circuit, self.net
        self._used = used = np.flatnonzero(np.any(self.y, axis=(0, 1)))
        every = circuit.branches + circuit.breakers
        branches = [every[k] for k in used]
        is_wired = np.array([branch.wiring is not None for branch in branches])[:, None, None]
        ends = np.array([np.eye(3) if b.end_wiring is None else b.end_wiring for b in branches])
        starts = circuit.turns(branches)
        if (starts == starts[0]).all():
            starts = starts[:1]
        # A symmetric branch's admittances are by sequence, and a wired one's by limb.
        into, back = (np.where(is_wired, np.eye(3), x) for x in (TO_SEQUENCES, SEQUENCES))
        self._ends = net.start[used], net.end[used]
        self._into = into @ starts @ SEQUENCES, -(into @ ends @ SEQUENCES)
        self._back = TO_SEQUENCES @ starts.mT @ back, -(TO_SEQUENCES @ ends.mT @ back)

    def _read_single_phases(self) -> None:
        """Single-phase inverters give their power on a limb, and not in positive sequence."""
        units = self.circuit.injections
        self._is_single = np.array([unit.limb is not None for unit in units], bool)
        limbs = np.reshape([unit.limb for unit in units if unit.limb is not None], (-1, 3))
        self._single_nodes = self.unit_nodes[self._is_single]
        self._single_into, self._single_back = limbs @ SEQUENCES, limbs @ TO_SEQUENCES.T

    def _lay_out(self) -> None:
        """The Jacobian has a 6x6 block for each pair of joined nodes, and the speeds' terms."""
        count, nodes = self.count, np.arange(self.count)
        pairs = [row * count + column for row in self._ends for column in self._ends]
        blocks, self._block_of = np.unique(
            np.concatenate([*pairs, nodes * (count + 1)]), return_inverse=True
        )
        self._block_rows, self._block_columns = np.divmod(blocks, count)
        self._own_blocks = self._block_of[-count:]
        sequence, other, balance, part = np.indices((3, 3, 2, 2)).reshape(4, -1)
        rows = 6 * self._block_rows[:, None] + 2 * sequence + balance
        columns = 6 * self._block_columns[:, None] + 2 * other + part
        self._rows = np.append(rows, 6 * self.unit_nodes[:, None] + [0, 1])
        self._columns = np.append(
            columns, np.repeat(6 * self.leader[self.unit_nodes], 2) % (6 * count)
        )
        is_known = np.zeros((count, 3, 2), bool)
        is_known[-1] = True  # earth
        is_known[:-1][[node.is_driven for node in self.circuit.nodes], 1:] = True
        is_known[self.is_known[:, 0], 0] = True
        every = np.arange(6 * count)
        self._jacobian = LaneSystems(
            np.append(self._rows, every),
            np.append(self._columns, every),
            is_known.ravel(),
            self.circuit.lanes,
        )

    def _on_nodes(self, values: Array, nodes: Array, count: int = 0) -> Array:
        """Add up vectors or matrices, over (lane, item, ...), by their node."""
        lanes, _, *shape = values.shape
        size, count = int(np.prod(shape)), count or self.count
        places = (size * nodes[:, None] + np.arange(size)).ravel()
        return summed(values.reshape(lanes, -1), places, size * count).reshape(lanes, -1, *shape)

    def _admittances(self) -> Array:
        return np.stack(self.y, axis=-1)[:, self._used]

    def _network_currents(self) -> Array:
        u = sum(
            applied(m, self.v[:, nodes]) for m, nodes in zip(self._into, self._ends, strict=True)
        )
        i, drawn = self._admittances() * u, self.leak * self.v
        for matrices, nodes in zip(self._back, self._ends, strict=True):
            drawn += self._on_nodes(applied(matrices, i), nodes)
        return np.asarray(drawn)

    def _network_blocks(self) -> Array:
        y = self._admittances()[..., None]
        terms = [back @ (y * into) for back in self._back for into in self._into]
        terms.append(self.leak[..., None] * np.eye(3))
        return self._on_nodes(np.hstack(terms), self._block_of, len(self._block_rows))

    def _of_limbs(self, slopes: Array, from_sequences: Array) -> Array:
        """Return each node's matrix, given the slope of each limb's current by its voltage."""
        matrices = self.limbs.to_sequences @ (slopes[..., None] * from_sequences)
        return self._on_nodes(matrices, self.consumer_nodes)

    def start(self) -> None:
        """Solve for the loads' rated impedances, which finds every winding's voltage and shift."""
        self.v[..., 0] *= self.is_speed | self.is_known[:, 0]
        power = self.limbs.power(self.terms, self.limbs.nominal[None])[0]
        y = 2 * power.conj() / np.abs(self.limbs.nominal * self.consumer_v) ** 2
        loads = self._of_limbs(np.where(y.real < 0, 0, y), self.limbs.from_sequences)
        self._basis, self._is_starting = np.repeat(self.nominal_v[..., None], 3, axis=2) + 0j, True
        self._factorise(loads, np.zeros_like(loads), np.ones(self.circuit.lanes, bool))
        step = self._step(self._network_currents() + applied(loads, self.v))
        self.v += self._basis * (step[:, 1::2] + 1j * step[:, ::2]).reshape(self.v.shape)
        self._is_starting = False

    def evaluate(self) -> None:
        self.find_powers()
        v = self.v[..., 0]
        self._drawn = self._network_currents() + self._on_nodes(self.consumed, self.consumer_nodes)
        if len(nodes := self._single_nodes):
            self._single_u = u = (self._single_into * self.v[:, nodes]).sum(axis=-1)
            i = np.conj(2 * self.injected[:, self._is_single] / np.where(u == 0, np.inf, u))
            self._drawn -= self._on_nodes(i[..., None] * self._single_back, nodes)
        self._supplied = self.on_units(self.injected * ~self._is_single) + self.holds.generated
        self.surplus = v * self._drawn[..., 0].conj() - self._supplied
        self._drawn[..., 0] -= np.conj(self._supplied / np.where(v == 0, np.inf, v))

    def linearise(self, is_far: Array) -> None:
        self._turn_bases()
        direct, mirrored = _current_slopes(2 * self.limb_power, 2 * self.limb_slope, self.u)
        into = self.limbs.from_sequences
        direct, mirrored = self._of_limbs(direct, into), self._of_limbs(mirrored, into.conj())
        if len(self._single_nodes):
            drawn = -2 * self.injected[:, self._is_single]
            slopes = _current_slopes(drawn, 0 * drawn, self._single_u)[1][..., None, None]
            matrices = self._single_back[..., None] * self._single_into.conj()[:, None]
            mirrored += self._on_nodes(slopes * matrices, self._single_nodes)
        power = -self._supplied - self.surplus * self._is_anchor
        own = _current_slopes(power, self.unit_slope, self.v[..., 0])
        direct[..., 0, 0] += own[0]
        mirrored[..., 0, 0] += own[1]
        self._factorise(direct, mirrored, is_far)

    def _turn_bases(self) -> None:
        at = self._is_anchor | self.is_speed
        self._basis[:, at, 0] = self.v[:, at, 0]

    def _held(self) -> Array:
        """Return the unknowns that stay as they are for now, over (lane, unknown)."""
        is_held = np.zeros((*self.v.shape, 2), bool)
        if self._is_starting:
            is_held[:, self.is_speed, 0] = True
        else:
            is_held[:, self.is_known[:, 1], 0, 1] = True
            is_held[:, self.may_yield, 0, 1] = self.still_held()[:, self.may_yield]
        return is_held.reshape(len(is_held), -1)

    def _factorise(self, direct: Array, mirrored: Array, is_far: Array) -> None:
        """Each node's own current changes by `direct` dv + `mirrored` conj(dv)."""
        blocks, basis, own = self._network_blocks(), self._basis, self._own_blocks
        blocks[:, own] += direct
        blocks *= basis.conj()[:, self._block_rows, :, None] * basis[:, self._block_columns, None]
        by_angle, by_growth = 1j * blocks, blocks
        mirrored = mirrored * np.conj(basis[..., None] * basis[:, :, None])
        by_angle[:, own] -= 1j * mirrored
        by_growth[:, own] += mirrored
        by_angle[:, self.is_speed[self._block_columns], :, 0] = 0
        values = np.stack([by_angle.real, by_growth.real, by_angle.imag, by_growth.imag], axis=-1)
        units, by_speed = self.unit_nodes, np.zeros(self.p_per_speed.shape, complex)
        if not self._is_starting:
            turn = np.conj(basis[:, units, 0] / self.v[:, units, 0])
            by_speed += self.p_per_speed * self.is_floating[units] * turn
        is_held = self._held()
        values = np.hstack([values.reshape(len(values), -1), by_speed.view(float)])
        values *= ~is_held[:, self._rows]
        scale = np.repeat(self.nominal_v**2, 6, axis=1)
        self._slopes = np.where(is_far[:, None], np.hstack([values, is_held * scale]), self._slopes)
        self._jacobian.factorise(self._slopes)

    def _step(self, drawn: Array) -> Array:
        balance = np.ascontiguousarray(self._basis.conj() * drawn).reshape(len(drawn), -1)
        misses = np.zeros((*self.v.shape, 2))
        if not self._is_starting:
            size = np.abs(self.v[:, self._is_anchor, 0])
            too_high = 1 - self._held_v[:, self._is_anchor] / size
            misses[:, self._is_anchor, 0, 1] = too_high * self.nominal_v[:, self._is_anchor] ** 2
        right = np.where(self._held(), misses.reshape(len(drawn), -1), balance.view(float))
        return -self._jacobian.solve(right)

    def improve(self, is_active: Array) -> Array:
        self._turn_bases()
        step = self._step(self._drawn)
        length = self.shortened(step, is_active)
        angle, growth = (step[:, k::2].reshape(self.v.shape) for k in (0, 1))
        angle[..., 0] = self.take_speeds(angle[..., 0])
        self.v += self._basis * (growth + 1j * angle)
        return length


def _current_slopes(power: Array, slope: Array, u: Array) -> tuple[Array, Array]:
    """Return how conj(power / u) changes with u and with conj(u), given dS/dln|u|."""
    per_volt, half = 1 / np.where(u == 0, np.inf, u), 0.5 * slope
    return half.conj() * np.abs(per_volt) ** 2, np.conj((half - power) * per_volt**2)
