import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from mmfood.answers import enlarge


@pytest.fixture(autouse=True, scope="module")
def narrow_bands():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(enlarge, "_ELEMENTS_AT_ONCE", 256)
        patch.setattr(enlarge, "_PIXELS_IN_A_BAND", 1000)
        yield


@given(st.tuples(st.integers(1, 40), st.integers(1, 40)), st.tuples(st.integers(1, 150), st.integers(1, 150)))
def test_enlarged_argmax_equals_enlarging_every_plane(small, size):
    coarse = torch.randn(1, 40, 5, 5, generator=torch.Generator().manual_seed(1))
    scores = F.interpolate(coarse, small, mode="bicubic").mul(3).softmax(1)
    planes = F.interpolate(scores, size, mode="bilinear")[0]
    by_pixel = scores[0].permute(1, 2, 0).numpy()
    mask = torch.from_numpy(enlarge.enlarged_argmax(by_pixel, by_pixel.argmax(-1), size[::-1]))
    assert (planes.amax(0) - planes.gather(0, mask[None])[0]).max() < 1e-5
