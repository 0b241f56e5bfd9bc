#!/usr/bin/env python3
"""The same as `mmfood export`."""

from mmfood.cli import main

if __name__ == "__main__":
    main("export")
