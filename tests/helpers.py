import csv
import json
import uuid
from pathlib import Path

import numpy as np
import torch
from mmengine.logging import MMLogger
from PIL import Image

from mmfood import cli

REPO = Path(__file__).parent.parent
DEMO = REPO / "mmfood" / "demo"
EXPORTS = REPO / "tests/fixtures/exports"

# Options that shrink the papers' networks.
NARROW = ["model.backbone.init_cfg=None", "model.backbone.depth=18", "model.backbone.base_channels=16"]
NARROW += ["model.backbone.stem_channels=16", "train_dataloader.num_workers=0", "test_dataloader.num_workers=0"]
GOURMET = [*NARROW, "input_size=(48,32)", "model.decode_head.channels=16", "model.decode_head.in_channels=(16,128)"]
DEEPLAB = [*GOURMET[:-1], "model.decode_head.in_channels=128", "model.decode_head.c1_in_channels=16"]
CLASSIFIER = [*NARROW, "model.head.in_channels=128", "model.head.hidden_channels=8", "val_dataloader.num_workers=0"]


def mmfood(*arguments, status=0):
    MMLogger.get_instance(uuid.uuid4().hex)  # An earlier run's logger would write to an earlier test's stream.
    assert cli.run([str(argument) for argument in arguments]) == status


def failure(capsys, *arguments):
    """The message of a command that must end as a user's mistake."""
    capsys.readouterr()
    mmfood(*arguments, status=2)
    message = capsys.readouterr().err
    assert "Traceback" not in message
    return message


def save(path, content, **options):
    """Write an array or an image as a picture, a dict or a list as JSON, and text as it is."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        content = Image.fromarray(content)
    if isinstance(content, Image.Image):
        content.save(path, **options)
    else:
        path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
    return path


def exif(orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    return tags


def noise(height=24, width=32, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), dtype=np.uint8)


def block(value, height=24, width=32):
    """A mask with one food in its top left part."""
    mask = np.zeros((height, width), np.uint8)
    mask[2 : height // 2, 3 : width // 2] = value
    return mask


def read_csv(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def read_json(path):
    return json.loads(Path(path).read_text())


def pixels(path):
    with Image.open(path) as image:
        return np.array(image)


def contents(folder):
    """Every file below a folder, by its path there."""
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()
    }


def training(plates, work_dir, *arguments, epochs=3, options=()):
    """The command for a quick run that keeps all its checkpoints."""
    options = "--cfg-options", "input_size=(32,32)", "default_hooks.checkpoint.max_keep_ckpts=-1", *options
    places = "--data-root", plates, "--work-dir", work_dir
    return "train", DEMO / "segmenter.py", *places, "--epochs", epochs, *arguments, *options


def opened(path):
    return torch.load(path, weights_only=True)
