#!/usr/bin/env python3
"""The same as `mmfood check_data`."""

from mmfood.cli import main

if __name__ == "__main__":
    main("check_data")
