"""A defender that learns from hindsight which links lied. The truth teaches, and is never observed.

Every link is scored by the same small network, which also sees the means over all links. So an
attack on one link teaches about all, and the policy is still a plain stack of layers.
"""

from typing import Any

import numpy as np
import torch

from ...diagnosis.training.loop import on_one_thread, seeded
from ...envs.core.env_core import EnvCore
from ...envs.policies.policy import Policy, PolicyHeader
from ...envs.tasks.duel.dither import QUESTIONS
from ...envs.tasks.duel.evidence import UNITS
from ...envs.tasks.duel.island import IslandDuel
from ...twin.core.arrays import Floats, Integers

_SEEN = (*UNITS, "reads")
_KEPT_SHARE = 0.25  # of the steps, since neighbours are much alike
_MOST_ROWS = 2_000_000  # beyond which the oldest are forgotten
_WIDTH, _BATCH, _RATE, _DECAY = 48, 512, 4e-3, 0.01
_ODDS_UNIT = 30.0  # log odds that make an action of 1, so that no two links are clipped alike


class Lessons:
    """What the defender saw of each link after a step, and how badly each had lied by then."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng, self.steps = rng, 0
        self._seen: list[Any] = []
        self._lies: list[Any] = []
        self.observation_names: list[str] = []
        self.action_names: list[str] = []
        self._columns: list[int] = []

    def witness(self, core: EnvCore, lanes: Integers) -> None:
        game, agent = core.task, core.agent("defender")
        assert isinstance(game, IslandDuel)
        if not self._columns:
            self.observation_names = [f"{k}.{x.name}" for x in game.links for k in _SEEN]
            self.action_names = agent.action_names
            self._columns = [agent.observation_names.index(x) for x in self.observation_names]
        self.steps += len(lanes)
        lanes = lanes[self._rng.random(len(lanes)) < _KEPT_SHARE]
        self._seen.append(core.observations[lanes, agent.observations][:, self._columns])
        self._lies.append(game.lies()[lanes].astype(np.float32))

    def arrays(self) -> tuple[Floats, Floats]:
        """Return what was seen over (step, link, kind), and the lies over (step, link)."""
        self._seen, self._lies = (
            [np.concatenate(x)[-_MOST_ROWS:]] for x in (self._seen, self._lies)
        )
        return self._seen[0].reshape(*self._lies[0].shape, -1), self._lies[0]


class _Pooling(torch.nn.Module):
    """A layer that acts on each link alike, given that link and the mean of all."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.own = torch.nn.Linear(inputs, outputs)
        self.all = torch.nn.Linear(inputs, outputs, False)

    def forward(self, x: torch.Tensor) -> Any:
        return self.own(x) + self.all(x.mean(dim=1, keepdim=True))

    def dense(self, links: int) -> tuple[Floats, Floats]:
        own, shared, bias = (
            x.detach().numpy() for x in (self.own.weight, self.all.weight, self.own.bias)
        )
        means = np.full((links, links), 1 / links)
        return np.kron(np.eye(links), own) + np.kron(means, shared), np.tile(bias, links)


class LinkJudge:
    """Gives the log odds that each link lies, and that any does, when it asks the plant."""

    def __init__(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)
        with seeded(seed):
            self._layers = [
                _Pooling(*x) for x in ((len(_SEEN), _WIDTH), (_WIDTH, _WIDTH), (_WIDTH, 2))
            ]
        first, second, last = self._layers
        self._network = torch.nn.Sequential(first, torch.nn.Tanh(), second, torch.nn.Tanh(), last)

    @on_one_thread()
    def learn(self, lessons: Lessons, batches: int) -> None:
        seen, lies = map(torch.as_tensor, lessons.arrays())
        optimiser = torch.optim.AdamW(self._network.parameters(), _RATE, weight_decay=_DECAY)
        schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.02, batches)
        surprise = torch.nn.functional.binary_cross_entropy_with_logits
        for _ in range(batches):
            rows = torch.as_tensor(self._rng.integers(len(seen), size=_BATCH))
            odds, lie = self._network(seen[rows] - 1), lies[rows]
            is_false = lie**2 / (1 + lie**2)
            # Only the choice among links matters, so that is taught besides each link's own odds.
            chosen = torch.logsumexp((-odds[..., 0]).log_softmax(1) - 2 * torch.log1p(lie**2), 1)
            loss = surprise(odds[..., 0], is_false) - chosen.mean()
            loss = loss + 0.3 * surprise(odds[..., 1].mean(dim=1), is_false.amax(dim=1))
            optimiser.zero_grad()
            torch.autograd.backward(loss)
            optimiser.step()
            schedule.step()

    def policy(self, lessons: Lessons, header: dict[str, Any]) -> Policy:
        names, actions = lessons.observation_names, lessons.action_names
        links, ones = len(actions) - len(QUESTIONS), np.ones(len(actions))
        arrays = {"mean": np.ones(len(names)), "deviation": np.ones(len(names))}
        layers = [layer.dense(links) for layer in self._layers]
        # Less the mean of all, some link is always trusted.
        distrust = np.kron(np.eye(links) - 1 / links, [1, 0])
        asking = np.kron(np.full((len(QUESTIONS), links), 1 / links), [0, 1])
        outputs = np.vstack([distrust, asking]) / _ODDS_UNIT
        layers[-1] = outputs @ layers[-1][0], outputs @ layers[-1][1]
        for k, (weight, bias) in enumerate(layers):
            arrays |= {f"weight{k}": weight, f"bias{k}": bias}
        arrays |= {"low": -ones, "high": ones}
        described = PolicyHeader(
            algorithm="hindsight",
            observation_names=names,
            action_names=actions,
            action_shape=[len(actions)],
            **header,
        )
        return Policy(described, {name: x.astype(np.float32) for name, x in arrays.items()})
