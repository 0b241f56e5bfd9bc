import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from literal import algorithm_1

from mmfood.uncertainty import bands
from mmfood.uncertainty.moments import RunningMoments

sizes = st.tuples(st.integers(1, 40), st.integers(1, 40))


@pytest.fixture(autouse=True, scope="module")
def narrow_bands():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(bands._BAND_ELEMENTS, "cpu", 256)
        yield


@given(sizes, sizes, st.booleans(), st.integers(2, 6))
def test_moments_equal_algorithm_1(small, size, align_corners, samples):
    logits = 3 * torch.randn(samples, 5, *small, generator=torch.Generator().manual_seed(0))
    moments = RunningMoments(size, 5, logits.device)
    for chunk in logits.split(4):
        moments.add(chunk, align_corners)
    probs, entropy, information = moments.finish()
    enlarged = F.interpolate(logits.double(), size, mode="bilinear", align_corners=align_corners)
    ours = probs.permute(2, 0, 1), entropy, information
    for value, expected in zip(ours, algorithm_1(enlarged.__getitem__, samples), strict=True):
        torch.testing.assert_close(value.double(), expected, atol=3e-5, rtol=0)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_equal_passes_in_half_precision_invent_no_information(dtype):
    logits = (torch.randn(1, 9, 6, 6) * torch.tensor([1, 1, 1, 300, 300, 300])).to(dtype)
    moments = RunningMoments((6, 6), 9, logits.device)
    moments.add(logits.expand(100, -1, -1, -1), False)
    assert moments.finish()[2].max() < 2e-5
