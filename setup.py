"""Lists the packages. The top-level configs folder travels in the wheel as mmfood/configs."""

from setuptools import find_namespace_packages, setup

config_folders = find_namespace_packages("configs", exclude=["*__pycache__"])
setup(
    packages=[
        *find_namespace_packages(include=["mmfood", "mmfood.*"], exclude=["*__pycache__"]),
        "mmfood.configs",
        *(f"mmfood.configs.{folder}" for folder in config_folders),
    ],
    package_dir={"mmfood": "mmfood", "mmfood.configs": "configs"},
    package_data={"": ["*.html", "*.css", "*.js", "*.json", "*.yml", "*.pth", "*.ttf", "*.md", "py.typed"]},
)
