import numpy as np
import pytest
import timm
import torch
from helpers import failure, mmfood, opened, read_json, save, training
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from mmfood import InputError
from mmfood.cls import PooledTimmBackbone
from mmfood.seg import BayesResNet, BayesTimmBackbone


def pretrained(source):
    return dict(type="Pretrained", checkpoint=source)


def saved_weights(name):
    model = timm.create_model(name).eval()
    torch.save(model.state_dict(), f"{name}.pth")
    return model


def test_weights_come_from_hugging_face_by_name():
    backbone = BayesResNet(18, init_cfg=pretrained("timm/resnet18.a1_in1k"))
    backbone.init_weights()
    published = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    assert all(torch.equal(value, published[key]) for key, value in backbone.state_dict().items())


@pytest.mark.parametrize("name", ["test_convnext", "test_efficientnet", "mobilenetv3_small_050", "hrnet_w18_small"])
@torch.no_grad()
def test_a_timm_backbone_takes_its_own_weights_and_no_others(name):
    classifier, photos = saved_weights(name), torch.randn(1, 3, 64, 64)
    pooled = PooledTimmBackbone(name, pretrained(f"{name}.pth"))
    pooled.init_weights()
    torch.testing.assert_close(
        pooled.eval()(photos)[0], classifier.forward_head(classifier.forward_features(photos), pre_logits=True)
    )
    pyramid = BayesTimmBackbone(name, [], init_cfg=pretrained(f"{name}.pth"))
    pyramid.init_weights()
    assert torch.equal(next(pyramid.parameters()), next(classifier.parameters()))

    saved_weights("test_resnet")
    with pytest.raises(InputError, match="don't fit this backbone"):
        BayesTimmBackbone(name, [], init_cfg=pretrained("test_resnet.pth")).init_weights()


def test_the_weights_of_a_deeper_model_are_refused():
    saved_weights("efficientnet_b1")
    with pytest.raises(InputError, match="has no place"):
        BayesTimmBackbone("efficientnet_b0", [], init_cfg=pretrained("efficientnet_b1.pth")).init_weights()


def test_photos_are_normalised_as_the_weights_expect(plates, capsys):
    saved_weights("tf_mobilenetv3_small_075")
    command = list(training(plates, "run", epochs=1))
    command[1] = save(
        "mobile.py",
        f"""
_base_ = {str(command[1])!r}
model = dict(
    backbone=dict(
        _delete_=True,
        type="BayesTimmBackbone",
        model_name="tf_mobilenetv3_small_075",
        dropout_sites=[],
        init_cfg={pretrained("tf_mobilenetv3_small_075.pth")},
    ),
    decode_head=dict(in_channels=(16, 432)),
)
""",
    )
    mmfood(*command)
    stored = opened("run/epoch_1.pth")["mmfood"]["model"]["data_preprocessor"]
    np.testing.assert_allclose([stored["mean"], stored["std"]], 127.5)
    arguments = "--data-root", plates, "--work-dir", "run", "--cfg-options", "input_size=32"
    mmfood("test", "mobile.py", *arguments)
    mmfood("test", "run", "--out", "stored")
    assert read_json("run/test/metrics.json")["NLL"] == read_json("stored/metrics.json")["NLL"]
    assert "mean is [0, 0, 0]" in failure(
        capsys, "test", "mobile.py", *arguments, "model.data_preprocessor.mean=[0,0,0]"
    )
