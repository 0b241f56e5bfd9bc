#!/usr/bin/env python3
"""The same as `mmfood train`."""

from mmfood.cli import main

if __name__ == "__main__":
    main("train")
