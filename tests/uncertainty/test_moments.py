import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from literal import algorithm_1

from mmfood.uncertainty import enlarge
from mmfood.uncertainty.moments import RunningMoments

sizes = st.tuples(st.integers(1, 40), st.integers(1, 40))


@pytest.fixture(autouse=True, scope="module")
def narrow_bands():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(enlarge._BAND_ELEMENTS, "cpu", 256)
        yield


@given(sizes, sizes, st.booleans(), st.integers(2, 6))
def test_moments_equal_algorithm_1(small, size, align_corners, samples):
    logits = 3 * torch.randn(samples, 5, *small, generator=torch.Generator().manual_seed(0))
    moments = RunningMoments(size, 5, align_corners, logits.device)
    for chunk in logits.split(4):
        moments.add(chunk)
    posterior = moments.finish()
    enlarged = F.interpolate(logits.double(), size, mode="bilinear", align_corners=align_corners)
    ours = posterior.probs.permute(2, 0, 1), posterior.entropy, posterior.mutual_information
    for value, expected in zip(ours, algorithm_1(enlarged.__getitem__, samples), strict=True):
        torch.testing.assert_close(value.double(), expected, atol=3e-5, rtol=0)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_equal_passes_in_half_precision_invent_no_information(dtype):
    logits = (torch.randn(1, 9, 6, 6) * torch.tensor([1, 1, 1, 300, 300, 300])).to(dtype)
    moments = RunningMoments((6, 6), 9, False, logits.device)
    moments.add(logits.expand(100, -1, -1, -1))
    assert moments.finish().mutual_information.max() < 2e-5


@given(sizes, st.tuples(st.integers(1, 150), st.integers(1, 150)), st.booleans())
def test_enlarged_argmax_equals_enlarging_every_plane(small, size, align_corners):
    coarse = torch.randn(1, 4, 5, 5, generator=torch.Generator().manual_seed(1))
    scores = F.interpolate(coarse, small, mode="bicubic")
    planes = F.interpolate(scores, size, mode="bilinear", align_corners=align_corners)[0]
    mask = enlarge.enlarged_argmax(scores[0].permute(1, 2, 0), size, align_corners)
    assert (planes.amax(0) - planes.gather(0, mask[None].long())[0]).max() < 1e-5
