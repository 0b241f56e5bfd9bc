import numpy as np
import pytest
import timm
import torch
from helpers import failure, mmfood, opened, read_json, save, training
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from mmfood import Inferencer, InputError
from mmfood.apis import load_config
from mmfood.cls import PooledTimmBackbone
from mmfood.runtime.agreement import model_differences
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


@pytest.mark.parametrize(
    "name",
    [
        "swin_tiny_patch4_window7_224",
        "vit_tiny_patch16_224",
        "hrnet_w18_small",
        "maxvit_rmlp_pico_rw_256",
        "pit_ti_224",
    ],
)
def test_a_timm_backbone_needs_only_its_name(plates, name):
    options = f"model.backbone.model_name={name}", "model.backbone.init_cfg=None", "input_size=(72,40)"
    options += (
        "train_dataloader.num_workers=0",
        "train_dataloader.dataset.indices=2",
        "val_dataloader.dataset.indices=1",
    )
    mmfood("train", "bayes_gourmetnet_custom", "--data-root", plates, "--epochs", 1, "--cfg-options", *options)
    result = Inferencer("work_dirs/bayes_gourmetnet_custom", mc_samples=2)(plates / "test/img/plate_000.jpg")
    assert result.entropy.shape == (40, 72) and result.mutual_information.max() > 0


def test_the_name_brings_its_weights_and_the_places_for_dropout():
    backbone = BayesTimmBackbone("resnet18", init_cfg=pretrained("timm"))
    backbone.init_weights()
    published = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    assert torch.equal(backbone.network.conv1.weight, published["conv1.weight"])
    assert list(backbone.dropouts) == ["layer1", "layer2", "layer3", "layer4"]


def test_a_checkpoint_that_spells_its_backbone_out_fits_the_config_that_names_it():
    model = load_config("bayes_gourmetnet_custom").model
    stored = model.to_dict()
    stored["backbone"].update(model_name="convnext_tiny", dropout_sites=[f"stages_{stage}" for stage in range(4)])
    stored["decode_head"].update(in_channels=(96, 768))
    assert model_differences(dict(model=stored), model) == []
    stored["backbone"]["dropout_sites"].pop()
    assert "dropout_sites" in model_differences(dict(model=stored), model)[0]


def test_a_transformer_with_named_dropout_sites_gives_its_last_blocks():
    named, by_name_alone = (BayesTimmBackbone("vit_tiny_patch16_224", sites) for sites in (["model.blocks.3"], None))
    assert named.network.out_indices == [8, 9, 10, 11] and by_name_alone.network.out_indices == [2, 5, 8, 11]
