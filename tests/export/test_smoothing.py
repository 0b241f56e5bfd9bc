import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from mmfood.export import smoothing
from mmfood.export.smoothing import Smoothing, rounded_relu


@given(st.floats(0.01, 10))
def test_a_rounded_relu_is_the_mean_over_uniform_noise(width):
    values, noise = torch.linspace(-3, 3, 61) * width, torch.linspace(-width, width, 4001)
    expected = (values[:, None] + noise).relu().mean(1)
    torch.testing.assert_close(rounded_relu(values, torch.tensor(width)), expected, atol=1e-3 * width, rtol=0)


def noisy_network():
    relu = nn.ReLU(inplace=True)  # One module for all, as in ResNet's blocks.
    return nn.Sequential(
        nn.Conv2d(3, 32, 1), relu, nn.Dropout(0.2), nn.Conv2d(32, 32, 1), relu, nn.Conv2d(32, 8, 1), relu
    )


@torch.no_grad()
def test_one_smoothed_pass_is_nearer_to_the_mean_of_many():
    network, photo = noisy_network(), torch.randn(1, 3, 8, 8)
    measured = Smoothing.measure(network.train(), torch.randn(8, 1, 3, 8, 8))
    mean, plain = network(photo.expand(3000, -1, -1, -1)).mean(0), network.eval()(photo)
    with measured.applied():
        smoothed = network(photo)
    assert sorted(measured.widths) == ["2", "3"] and (smoothed - mean).norm() < (plain - mean).norm()
    assert (smoothed - mean).mean().abs() < 0.5 * (plain - mean).mean().abs()


@pytest.mark.parametrize(("room", "count"), [(0, 0), (32 * 64, 1), (40 * 64, 2)])
def test_only_so_many_values_are_rounded(monkeypatch, room, count):
    monkeypatch.setattr(smoothing, "_MOST_VALUES", room)
    assert len(Smoothing.measure(noisy_network(), torch.randn(2, 1, 3, 8, 8)).widths) == count
