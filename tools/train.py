"""The same as `mmfood train`."""

from mmfood.cli import main

if __name__ == "__main__":
    main("train")
