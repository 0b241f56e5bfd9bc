"""An exported file answers as its checkpoint's sampler does, and works wherever a checkpoint works."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from helpers import DEEPLAB, REPO, contents, failure, mmfood, opened, pixels, read_csv, read_json, save
from PIL import Image

from mmfood import Inferencer, InputError
from mmfood.answers.stored_card import CARD_KEY, card_in, card_text
from mmfood.apis import calibrate, held_out_split
from mmfood.data.duplicates import signatures_of
from mmfood.export import export
from mmfood.export.photos import ExportPhotos, read_data
from mmfood.runtime.saved import SavedModel


def stacked(model, photos, *names):
    estimates = list(model.estimates(photos))
    return [np.array([getattr(estimate, name) for estimate in estimates]) for name in names]


def correlation(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


def test_one_pass_is_nearer_to_the_sampler_than_dropout_off_is(exported, segmenter, plates):
    photos, names = sorted(plates.glob("test/img/*")), ("probs", "entropy", "mutual_information")
    probs, entropy, information = stacked(Inferencer(exported), photos, *names)
    sampled = stacked(Inferencer(segmenter, 200, seed=7), photos, *names)
    (plain,) = stacked(Inferencer(segmenter, 0), photos, "entropy")
    assert np.square(entropy - sampled[1]).mean() < np.square(plain - sampled[1]).mean()
    assert correlation(information, sampled[2]) > 0.8 and np.mean(probs.argmax(-1) == sampled[0].argmax(-1)) > 0.99
    assert (information >= 0).all() and (information <= entropy + 1e-6).all()
    np.testing.assert_allclose(entropy, -(probs * np.log(probs + 1e-30)).sum(-1), atol=1e-4)


def test_it_is_tested_and_calibrated_as_a_checkpoint_is(exported, segmenter, plates, capsys):
    mmfood("test", exported, "--data-root", plates, "--out", "file")
    mmfood("test", segmenter, "--mc-samples", 20, "--out", "checkpoint")
    ours, theirs = read_json("file/metrics.json"), read_json("checkpoint/metrics.json")
    assert ours["mIoU"] == pytest.approx(theirs["mIoU"], abs=1) and "AUROC_dropout_off" not in ours
    mmfood("predict", exported, plates / "test/img", "--out", "predicted")
    assert contents("predicted/masks") == contents("file/masks")
    assert "area_low" in read_csv("predicted/predictions.csv")[0]

    own = Inferencer(exported).calibration
    assert calibrate(exported, plates, 0.1, "again.onnx").to_dict().keys() == own.to_dict().keys()
    assert Inferencer("again.onnx")(plates / "test/img") == Inferencer(exported)(plates / "test/img")
    assert calibrate(exported, plates, 0.06, "again.onnx").threshold > own.threshold
    shutil.copy(plates / "classes.txt", shutil.copytree(plates / "train", "seen"))
    assert "trained on all its" in failure(capsys, "test", exported, "--data-root", "seen", "--out", "out")


def test_the_graph_alone_takes_a_photo_of_any_size(exported, plates):
    photo = Image.open(plates / "test/img/plate_000.jpg").resize((331, 217))
    session = onnxruntime.InferenceSession(exported)
    (best_class,) = session.run(["best_class"], dict(photo=np.asarray(photo)))
    assert np.mean(best_class == next(Inferencer(exported).estimates([photo])).best_class) > 0.99
    assert json.loads(session.get_modelmeta().custom_metadata_map[CARD_KEY])["classes"][0] == "background"
    documented = (REPO / "docs/export.md").read_text()
    assert all(f"`{output.name}`" in documented for output in session.get_outputs())


def test_the_file_names_no_folder(exported, plates):
    content = exported.read_bytes()
    assert not any(str(folder).encode() in content for folder in (plates.parent, REPO, sys.prefix))


def test_it_predicts_without_torch_and_says_what_else_needs_it(exported, segmenter, plates):
    absent = ["torch", "mmengine", "mmcv", "timm", "scipy", "matplotlib", "onnx", "platformdirs"]
    script = f"import sys; sys.modules.update(dict.fromkeys({absent})); from mmfood.cli import main; main()"

    def light(*arguments):
        return subprocess.run([sys.executable, "-c", script, *map(str, arguments)], capture_output=True, text=True)

    done = light("predict", exported, plates / "test/img", "--out", "out", "--save-as", "coco")
    assert done.returncode == 0, done.stderr
    first = json.loads(Path("out/predictions.jsonl").read_text().splitlines()[0])
    assert first == Inferencer(exported)(plates / "test/img/plate_000.jpg").to_dict()
    for arguments in (("predict", segmenter, plates / "test/img", "--out", "other"), ("test", exported)):
        done = light(*arguments)
        assert done.returncode == 2 and "pip install ." in done.stderr and "Traceback" not in done.stderr


def test_an_ensemble_in_int8_learns_from_photos_without_labels(segmenter, plates):
    first, second, val = (
        opened(segmenter),
        opened(segmenter.with_name("epoch_24.pth")),
        sorted(plates.glob("val/img/*")),
    )
    first["mmfood"]["training"]["excluded"] = ["badly labelled"]
    second["mmfood"]["training"]["signatures"] = torch.from_numpy(signatures_of(val[:3]))
    members = ["first.pth", "second.pth"]
    for content, name in zip((first, second), members, strict=True):
        torch.save(content, name)
    unlabelled = shutil.copytree(plates / "train/img", "unlabelled")
    card = export(members, "both.onnx", data_root=unlabelled, int8=True, views=24, mc_samples=20)
    assert card.agreement.float_errors and card.agreement.photos == 8 and card.calibration is None
    photos, names = sorted(plates.glob("test/img/*")), ("best_class", "mutual_information")
    ours, theirs = (stacked(model, photos, *names) for model in (Inferencer("both.onnx"), Inferencer(members, 50)))
    assert np.mean(ours[0] == theirs[0]) > 0.985 and correlation(ours[1], theirs[1]) > 0.7
    kinds = [
        weights.data_type for weights in onnx.load("both.onnx").graph.initializer if np.prod(weights.dims) > 30_000
    ]
    assert set(kinds) == {onnx.TensorProto.INT8}

    # It leaves out the photos that either member saw, and one that a review excluded.
    for photo in val[:6]:
        name = "badly labelled" if photo == val[5] else photo.stem
        save(f"flat/img/{name}.jpg", Image.open(photo), quality=95)
        save(f"flat/masks/{name}.png", pixels(plates / f"val/masks/{photo.stem}.png"))
    shutil.copy(plates / "classes.txt", "flat")
    assert [sample.name for sample in held_out_split("both.onnx", "flat").samples] == [val[3].stem, val[4].stem]
    assert b"badly labelled" not in Path("both.onnx").read_bytes()


def test_a_classifier_is_exported_exactly(classifier, dishes):
    calibrate(classifier, dishes, 0.1, "calibrated.pth")
    mmfood("export", "calibrated.pth", "--out", "model.onnx")
    ours, theirs = (Inferencer(model)(dishes / "test") for model in ("model.onnx", "calibrated.pth"))
    assert {result.route for result in theirs} == {"local", "flat"}
    for own, expected in zip(ours, theirs, strict=True):
        for column, value in expected.rows()[0].items():
            assert own.rows()[0][column] == (pytest.approx(value, abs=1e-4) if isinstance(value, float) else value)
    assert [result.candidates for result in ours] == [result.candidates for result in theirs]
    mmfood("test", "model.onnx", "--data-root", dishes, "--out", "out")
    right = np.mean([result.name.startswith(result.dish) for result in theirs])
    assert read_json("out/metrics.json")["accuracy_routed"] == pytest.approx(100 * right)


def test_the_shipped_model_needs_no_photos_and_keeps_its_unknown_food_but_not_its_calibration(plates, monkeypatch):
    monkeypatch.setattr("mmfood.export.photos._MOST_CHECKED", 2)
    mmfood("export", "myfood", "--out", "myfood.onnx", "--mc-samples", 30)
    model, teacher, photos = Inferencer("myfood.onnx"), Inferencer("myfood"), sorted(plates.glob("test/img/*"))[:2]
    assert model.calibration is None
    ours, theirs = (stacked(each, photos, "patches", "mutual_information") for each in (model, teacher))
    np.testing.assert_allclose(ours[0], theirs[0], atol=0.02)
    assert correlation(ours[1], theirs[1]) > 0.9
    statuses = [[each.status == "unknown" for each in m(photos[0]).servings] for m in (model, teacher)]
    assert statuses[0] == statuses[1] and any(statuses[0])


def test_deeplab_with_padding_and_dropout_off_is_exact(plates):
    data = "train_dataloader.dataset.type=FoodSegDataset", "test_dataloader.dataset.type=FoodSegDataset"
    options = "--cfg-options", *DEEPLAB, *data, "input_size=(40,56)", "model.data_preprocessor.test_cfg.size_divisor=32"
    mmfood("train", "bayes_deeplabv3plus_uec", "--data-root", plates, "--work-dir", "run", "--epochs", 1, *options)
    export("run", "model.onnx", mc_samples=0, precision="float32")
    photos = sorted(plates.glob("test/img/*"))
    models = Inferencer("model.onnx"), Inferencer("run", 0, precision="float32")
    ours, theirs = (stacked(model, photos, "probs", "features") for model in models)
    assert ours[0].shape == (5, 56, 40, 6) and models[0](photos[0]).mutual_information is None
    for own, expected in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(own, expected, atol=1e-3)


def test_a_student_that_fails_the_check_is_not_written(exported, segmenter, capsys, monkeypatch):
    def overdoubting(*_):
        """The good graph, with ten times its mutual information."""
        model = onnx.load(exported)
        (last,) = (node for node in model.graph.node if "mutual_information" in node.output)
        last.output[0] = "right"
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(10), "ten"))
        model.graph.node.append(onnx.helper.make_node("Mul", ["right", "ten"], ["mutual_information"]))
        return model

    monkeypatch.setattr("mmfood.export.distilling._FEWEST_STEPS", 1)
    monkeypatch.setattr("mmfood.export.graph.trace", overdoubting)
    earlier = shutil.copy(exported, "model.onnx")
    message = failure(capsys, "export", segmenter, "--out", earlier, "--views", 4, "--mc-samples", 20)
    assert "was not written" in message and "Mutual information" in message
    assert contents(".") == {"model.onnx": exported.read_bytes()}


def test_what_cannot_work_is_refused_at_once(exported, segmenter, segmenter_config, plates, capsys):
    save("mine.onnx", "my own file")
    Path("cut.onnx").write_bytes(exported.read_bytes()[:5000])
    foreign = onnx.load(exported)
    del foreign.metadata_props[:]
    onnx.save(foreign, "foreign.onnx")
    before, photos, data = contents("."), plates / "test/img", ("--data-root", plates)
    for cause, arguments in {
        "stays intact": ("export", segmenter, "--out", "mine.onnx"),
        "not one of mmfood's exports": ("export", segmenter, "--out", "foreign.onnx"),
        "ends in .onnx": ("export", segmenter, "--out", "new.pth"),
        "exported already": ("export", exported, "--out", "new.onnx"),
        "at least 99 held-out photos": ("export", segmenter, "--out", "new.onnx", "--risk", 0.01),
        "needs labelled photos": ("export", "myfood", "--out", "new.onnx", "--risk", 0.1),
        "They need no labels": ("export", "myfood", "--out", "new.onnx", "--int8"),
        "use `mmfood export --risk`": ("calibrate", segmenter, *data, "--risk", 0.1, "--out", "new.onnx"),
        "sampling built in": ("predict", exported, photos, "--out", "out", "--mc-samples", 5),
        "truncated, damaged": ("predict", "cut.onnx", photos, "--out", "out"),
        "no ONNX model": ("test", "cut.onnx"),
        "no mmfood card": ("predict", "foreign.onnx", photos, "--out", "out"),
        "no such file": ("predict", "missing.onnx", photos, "--out", "out"),
        "joins no ensemble": ("test", exported, segmenter),
        "--data-root": ("test", exported),
    }.items():
        assert cause in failure(capsys, *arguments)
    assert contents(".") == before
    assert "Use its checkpoint" in failure(capsys, "audit", segmenter_config, exported, "--out", "audit")


def test_no_photo_is_both_learned_from_and_held_out(segmenter, plates):
    training, held_out = read_data(SavedModel.open(segmenter), plates, None)
    val = [sample.photo for sample in held_out.samples]
    found = ExportPhotos.choose([*training, *val, Path(shutil.copy(val[0], "copy.jpg"))], held_out, True, 10)
    assert set(found.learning) == set(training) and set(found.checking) < set(val) and len(found.checking) == 8
    halved = ExportPhotos.choose(val, held_out, True, 10)
    assert sorted([*halved.learning, *(sample.photo for sample in halved.held_out.samples)]) == val != halved.learning
    assert ExportPhotos.choose(val, held_out, False, 10).held_out is held_out


def test_a_card_survives_as_text_and_a_newer_one_is_refused():
    card = SavedModel.open("myfood").card()
    read = card_in({CARD_KEY: card_text(card)}, "a file")
    assert card_text(read) == card_text(card) and np.array_equal(read.familiarity.features, card.familiarity.features)
    assert read.calibration.servings.threshold == card.calibration.servings.threshold
    with pytest.raises(InputError, match="Upgrade to open it"):
        card_in({CARD_KEY: json.dumps(json.loads(card_text(card)) | dict(format_version=2))}, "a file")
    with pytest.raises(InputError, match="its card is damaged"):
        card_in({CARD_KEY: card_text(card)[:-9]}, "a file")
