"""TVAE: a variational autoencoder for tables, here conditioned on the class."""

import torch
from torch import Tensor, nn

from ...twin.core.progress import Progress
from ..f2gan.adversarial import Conditioned, balanced_batches, descend, rate_at
from ..f2gan.settings import GanSettings
from ..training.loop import choose_device

_LEAST_LOG_DEVIATION = -4.6  # a hundredth, as in the original


class Autoencoder(nn.Module):
    """A conditional variational autoencoder of a table's rows (TVAE)."""

    def __init__(self, columns: int, classes: int, game: GanSettings) -> None:
        super().__init__()
        self.latent = game.latent
        self.encoder = Conditioned([columns, game.width, game.width], classes)
        self.to_code = nn.Linear(game.width, 2 * self.latent)
        self.decoder = Conditioned([self.latent, game.width, game.width], classes)
        self.to_row = nn.Linear(game.width, columns)
        self.log_deviation = nn.Parameter(torch.full((columns,), -2.0))

    def forward(self, y: Tensor) -> Tensor:
        """Draw a row for each class in `y`."""
        mean: Tensor = self.to_row(self.decoder(torch.randn(len(y), self.latent), y))
        return mean + self._log_deviation().exp() * torch.randn_like(mean)

    def fit(self, x: Tensor, y: Tensor, game: GanSettings, progress: Progress) -> None:
        device = choose_device(game.device)
        x, y = x.to(device), y.to(device)
        adam = torch.optim.Adam(self.to(device).parameters(), fused=True)
        for step, rows in enumerate(balanced_batches(y, game.steps, game.batch)):
            descend(adam, self._loss(x[rows], y[rows]), rate_at(step, game), game.clip)
            progress((step + 1) / game.steps)
        self.cpu()

    def _loss(self, x: Tensor, y: Tensor) -> Tensor:
        """Return the negative evidence lower bound."""
        mean, log_variance = self.to_code(self.encoder(x, y)).chunk(2, dim=1)
        code = mean + (log_variance / 2).exp() * torch.randn_like(mean)
        log_deviation = self._log_deviation()
        error = (self.to_row(self.decoder(code, y)) - x) / log_deviation.exp()
        divergence = (mean.square() + log_variance.exp() - 1 - log_variance).sum(1) / 2
        loss: Tensor = (error.square().sum(1) / 2 + divergence).mean() + log_deviation.sum()
        return loss

    def _log_deviation(self) -> Tensor:
        return self.log_deviation.clamp(min=_LEAST_LOG_DEVIATION)
