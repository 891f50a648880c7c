"""FlowSVDD's training loop: the only module that imports torch."""

import math

import numpy as np
import torch

from stream_svdd.arrays import Points
from stream_svdd.models.flow import FlowRecipe
from stream_svdd.models.nice import AXES, Nice, split

MAX_LOG_SCALE = 3.0
"""Unbounded, the scales would stretch an empty direction without end to shrink all the others."""


def svdd_loss(squares: torch.Tensor, nu: float) -> torch.Tensor:
    """``R² + Σ max(0, ‖z - c‖² - R²) / νn`` at its best ``R²``, which is a quantile of the squares."""
    radius_squared = squares.detach().kthvalue(max(1, math.ceil((1 - nu) * len(squares)))).values
    return radius_squared + (squares - radius_squared).relu().mean() / nu


def train(recipe: FlowRecipe, points: Points, *, seed: int) -> Nice[Points]:
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    # Drawn on the CPU, so that a seed means the same weights and batches on every device.
    generator = torch.Generator().manual_seed(seed)
    halves = torch.from_numpy(np.stack(split(points), dtype=np.float32))
    weights = {
        name: tensor.to(device).requires_grad_()
        for name, tensor in _identity_weights(recipe, halves.shape[1], generator).items()
    }
    flow = Nice(**weights)
    optimiser = torch.optim.Adam(weights.values(), recipe.learning_rate, fused=True)
    steps = min(recipe.steps, math.ceil(recipe.epochs * len(points) / recipe.batch_rows))
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for _ in range(steps):
        batch = halves[..., torch.randint(len(points), (recipe.batch_rows,), generator=generator)]
        batch += recipe.jitter * torch.randn(batch.shape, generator=generator)
        optimiser.zero_grad()
        latent = torch.cat(flow.forward(*batch.to(device)))
        torch.autograd.backward(svdd_loss(latent.square().sum(dim=0), recipe.nu))
        torch.nn.utils.clip_grad_norm_(weights.values(), 1.0)
        optimiser.step()
        schedule.step()
        flow.log_scale.data.clamp_(-MAX_LOG_SCALE, MAX_LOG_SCALE)
    return Nice(**{name: tensor.detach().cpu().numpy() for name, tensor in weights.items()})


def _identity_weights(recipe: FlowRecipe, half: int, generator: torch.Generator) -> dict[str, torch.Tensor]:
    """Random inner layers under a last layer of zeros, so that training starts from the plain sphere."""
    lengths = {"c": recipe.couplings, "l": recipe.layers - 2, "h": recipe.width, "m": half, "1": 1, "2": 2}
    weights = {name: torch.zeros([lengths[axis] for axis in axes]) for name, axes in AXES.items()}
    for layer, inputs in [("first", half), ("hidden", recipe.width)]:
        for name in (layer, f"{layer}_bias"):
            weights[name].uniform_(-(inputs**-0.5), inputs**-0.5, generator=generator)
    return weights
