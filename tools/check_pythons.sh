#!/usr/bin/env bash
# Usage: tools/check_pythons.sh VERSION...
# Runs the tests under each version of Python, which it gets from conda-forge. It needs micromamba.
set -euo pipefail
cd "$(dirname "$0")/.."

for version in "$@"; do
    env=$PWD/.venv-python$version
    test -x "$env/bin/python" || micromamba create --yes --quiet --prefix "$env" --channel conda-forge "python=$version" pip
    "$env/bin/python" -m pip install --quiet --editable '.[dev]'
    OMP_NUM_THREADS=1 "$env/bin/python" -m pytest --numprocesses 2 --dist worksteal
done
