"""The three kinds of generator. Each learns a space's rows, and returns a way to draw more."""

from typing import Any

import numpy as np
import torch

from ...twin.core.arrays import Floats
from ...twin.core.errors import InputError
from ...twin.core.progress import Progress
from ..core.mixtures import fit_mixture
from ..f2gan.adversarial import Players, play
from ..f2gan.settings import GanSettings
from .autoencoder import Autoencoder
from .spaces import Draw, Space


def learn_gan(space: Space, game: GanSettings, progress: Progress) -> Draw:
    x, y = _tensors(space)
    players = Players.new(x.shape[1], int(y.max()) + 1, game, space.is_bounded)
    return _drawing(play(players, x, y, game, progress).generator)


def learn_autoencoder(space: Space, game: GanSettings, progress: Progress) -> Draw:
    x, y = _tensors(space)
    autoencoder = Autoencoder(x.shape[1], int(y.max()) + 1, game)
    autoencoder.fit(x, y, game, progress)
    return _drawing(autoencoder)


def learn_mixtures(space: Space, most_components: int, seed: int, progress: Progress) -> Draw:
    fits: list[Any] = []
    classes = space.classes.max() + 1
    for label in range(classes):
        rows = space.rows[space.classes == label]
        count = min(most_components, len(np.unique(rows, axis=0)) // (rows.shape[1] + 1) + 1)
        mixture = fit_mixture(rows, count, seed)
        fits.append((mixture.weights_, mixture.means_, np.linalg.cholesky(mixture.covariances_)))
        progress((label + 1) / classes)

    def draw(label: int, count: int) -> Floats:
        weights, means, roots = fits[label]
        chosen = torch.multinomial(torch.tensor(weights), count, replacement=True).numpy()
        rows = torch.randn(count, means.shape[1]).double().numpy()
        for k, (mean, root) in enumerate(zip(means, roots, strict=True)):
            rows[chosen == k] = rows[chosen == k] @ root.T + mean
        return rows

    return draw


def _tensors(space: Space) -> tuple[torch.Tensor, torch.Tensor]:
    return torch.tensor(space.rows, dtype=torch.float32), torch.tensor(space.classes)


def _drawing(network: torch.nn.Module) -> Draw:
    if not all(weight.isfinite().all() for weight in network.parameters()):
        raise InputError("the generator diverged; lower its rate")

    def draw(label: int, count: int) -> Floats:
        with torch.inference_mode():
            return np.asarray(network(torch.full((count,), label)).numpy(), float)

    return draw
