"""The light install: the same package, with only what it needs to run an exported file."""

import re
from pathlib import Path

from setuptools import find_namespace_packages, setup

CHECKOUT = Path(__file__).resolve().parents[2]
LIGHT, _, _ = (CHECKOUT / "requirements/common.txt").read_text().partition("# The light install")

setup(
    name="mmfood-light",
    version=re.findall(r'__version__ = "(.+)"', (CHECKOUT / "mmfood/__init__.py").read_text())[0],
    description="Runs the files of `mmfood export`, without PyTorch",
    license="Apache-2.0",
    python_requires=">=3.14",
    # The full install gets OpenCV from mmcv.
    install_requires=[*LIGHT.split(), "opencv-python-headless"],
    packages=find_namespace_packages(CHECKOUT, include=["mmfood", "mmfood.*"], exclude=["*__pycache__", "*.models"]),
    package_dir={"mmfood": "../../mmfood"},
    package_data={"": ["*.html", "*.css", "*.js", "*.json", "*.ttf", "*.md", "py.typed"]},
    entry_points={"console_scripts": ["mmfood = mmfood.cli:main"]},
)
