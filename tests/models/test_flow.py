import sys

import numpy as np
import pytest
import torch

from stream_svdd.errors import ModelFileError, UserError
from stream_svdd.models import FlowRecipe, load_model
from stream_svdd.models.flow import images
from stream_svdd.models.flow_training import svdd_loss
from stream_svdd.models.nice import AXES, Nice, split


@pytest.fixture
def weights():
    """Random throughout, with log-scales that do not add up to 0."""
    rng = np.random.default_rng(0)
    lengths = {"c": 3, "l": 2, "h": 8, "m": 2, "1": 1, "2": 2}
    return {name: rng.normal(0.1, 0.4, [lengths[axis] for axis in axes]) for name, axes in AXES.items()}


@pytest.fixture(scope="module")
def banana():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 2000)
    return np.column_stack([x, x**2 - 1.3 + rng.normal(0, 0.1, 2000)]).astype(np.float32)


def in_torch(weights):
    return Nice(**{name: torch.from_numpy(array) for name, array in weights.items()})


def test_inverse_undoes_forward(weights):
    flow, halves = Nice(**weights), np.random.default_rng(1).normal(size=(2, 2, 50))
    assert np.abs(flow.forward(*halves) - halves).mean() > 0.3
    np.testing.assert_allclose(flow.inverse(*flow.forward(*halves)), halves, atol=1e-10)


def test_the_normalised_flow_keeps_volume(weights):
    flow = in_torch(weights)
    for point in torch.from_numpy(np.random.default_rng(1).normal(size=(5, 4))):
        jacobian = torch.autograd.functional.jacobian(
            lambda x: torch.cat(flow.forward(*x.reshape(2, 2, 1))).ravel(), point
        )
        assert abs(torch.linalg.det(jacobian).item()) == pytest.approx(1, abs=1e-10)


def test_numpy_scores_what_torch_trains(weights):
    points = np.random.default_rng(1).normal(size=(50, 3)).astype(np.float32)
    left, right = in_torch(weights).forward(*map(torch.from_numpy, split(points)))
    latent = images(Nice(**weights), points)
    np.testing.assert_allclose(latent[:, ::2], left.T.numpy(), rtol=1e-6)
    np.testing.assert_allclose(latent[:, 1::2], right.T.numpy(), rtol=1e-6)


@pytest.mark.parametrize("nu", [0.05, 0.5, 1])
def test_the_loss_is_the_papers_at_its_best_radius(nu):
    squares = np.random.default_rng(0).chisquare(3, 256)
    best = min(radius + np.maximum(squares - radius, 0).sum() / (nu * 256) for radius in squares)
    assert svdd_loss(torch.from_numpy(squares), nu).item() == pytest.approx(best)


def test_one_sphere_bends_around_a_curve(banana):
    model = FlowRecipe(spheres=1, nu=0.05, jitter=0.02, steps=300, learning_rate=0.01).fit(banana, seed=0)
    assert (model.distance(banana) > 1).mean() == pytest.approx(0.05, abs=0.001)
    assert model.latent.radius < np.quantile(np.linalg.norm(banana, axis=1), 0.95) / 2
    hollow = np.float32([[0, 1]])
    assert model.distance(hollow) > 1.5
    assert model.distance(model.nearest(hollow)) == pytest.approx(1, abs=1e-4)


def test_spheres_of_another_width_are_refused(banana):
    stored = FlowRecipe(steps=1).fit(banana[:50], seed=0).arrays()
    with pytest.raises(ModelFileError, match="width"):
        load_model("flow", stored | {"latent_centres": np.tile(stored["latent_centres"], 2)})


def test_without_torch_the_error_names_the_extra(banana, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(UserError, match=r"stream-svdd\[flow\]"):
        FlowRecipe().fit(banana, seed=0)
