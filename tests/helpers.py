import csv
import json
from pathlib import Path

import numpy as np
from PIL import Image

from mmfood import cli

REPO = Path(__file__).parent.parent
DEMO = REPO / "mmfood" / "demo"


def mmfood(*arguments, status=0):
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
