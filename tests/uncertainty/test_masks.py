import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mmfood.uncertainty.masks import DropoutMasks

UNITS = torch.empty(200_000)


@pytest.mark.parametrize("stratified", [True, False])
@given(rate=st.floats(0.01, 0.95), seed=st.integers(0, 99))
def test_each_pass_drops_at_the_rate(stratified, rate, seed):
    dropped = 1 - DropoutMasks(seed, stratified).keep(0, range(12), rate, UNITS).mean(1)
    assert (dropped - rate).abs().max() < 5 * (rate * (1 - rate) / len(UNITS)) ** 0.5


def test_a_group_drops_each_unit_once_and_independent_masks_do_not():
    once = [(DropoutMasks(0, kind).keep(0, range(10), 0.1, UNITS).sum(0) == 9).float().mean() for kind in (True, False)]
    assert once[0] > 0.999 and once[1] == pytest.approx(10 * 0.1 * 0.9**9, abs=0.01)


def test_units_sites_groups_and_seeds_are_uncorrelated():
    draws = [
        DropoutMasks(seed).keep(site, range(t, t + 1), 0.5, UNITS)[0]
        for seed, site, t in ((0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 10))
    ]
    correlations = torch.corrcoef(torch.stack([*draws, draws[0].roll(1)]))
    assert (correlations - torch.eye(5)).abs().max() < 0.012


@given(st.integers(1, 24))
def test_masks_do_not_depend_on_how_passes_are_split(cut):
    masks, units = DropoutMasks(3), torch.empty(7, 5)
    later, earlier = masks.keep(1, range(cut, 25), 0.3, units), masks.keep(1, range(cut), 0.3, units)
    assert torch.equal(torch.cat([earlier, later]), DropoutMasks(3).keep(1, range(25), 0.3, units))
