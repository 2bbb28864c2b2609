"""A small convolutional network on the last two cycles, averaged over the bridge's symmetries."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from .classes import CLASSES, SYMMETRIES
from .cycles import POINTS

_NEAR_ZERO = 0.15  # of the RMS value


class CycleNet(nn.Module):
    """A convolutional network on two cycles of current, under the bridge's symmetries."""

    orders: Tensor
    signs: Tensor
    images: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        for name, values in zip(
            ("orders", "signs", "images"), zip(*SYMMETRIES, strict=True), strict=True
        ):
            self.register_buffer(name, torch.tensor(values), persistent=False)
        sizes = [9, 2 * width // 3, width, width]
        self.filters = nn.ModuleList(
            nn.Linear(4 * before, after) for before, after in pairwise(sizes)
        )
        self.head = nn.Sequential(
            nn.Flatten(),
            nn.Linear(width * POINTS // 8, 128),
            nn.LayerNorm(128),
            nn.ReLU(),
            nn.Linear(128, len(CLASSES)),
        )

    def view(self, x: Tensor) -> Tensor:
        """Return the log-probabilities of one view. An open switch holds its phase near zero."""
        size = x.square().mean(dim=1, keepdim=True).sqrt()
        x = torch.cat([x, torch.tanh(x / _NEAR_ZERO), x / (size + 0.05)], dim=1).transpose(1, 2)
        for layer in self.filters:  # convolutions of width 4 and stride 2, as matrix products
            pairs = nn.functional.pad(x, (0, 0, 1, 1)).reshape(
                -1, x.shape[1] // 2 + 1, 2 * x.shape[2]
            )
            x = torch.relu(layer(torch.cat([pairs[:, :-1], pairs[:, 1:]], dim=2)))
        return torch.log_softmax(self.head(x), dim=1)

    def random_view(self, x: Tensor) -> Tensor:
        which = torch.randint(len(SYMMETRIES), (len(x),), device=x.device)
        moved = x.take_along_dim(self.orders[which, :, None], 1) * self.signs[which, None, None]
        return self.view(moved).gather(1, self.images[which])

    def forward(self, x: Tensor) -> Tensor:
        views = self.view((x[:, self.orders] * self.signs[:, None, None]).flatten(0, 1))
        views = views.view(-1, *self.images.shape)
        views = views.gather(2, self.images.expand_as(views))
        return views.logsumexp(dim=1)
