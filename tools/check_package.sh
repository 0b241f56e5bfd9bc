#!/usr/bin/env bash
# Installs a wheel, and then the committed checkout by its git URL, each into a new environment
# outside the checkout, and runs the demo and the shipped model from each.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

check() {
    "${PYTHON:-python3}" -m venv env
    "$@"
    env/bin/mmfood demo --out demo
    env/bin/mmfood predict myfood demo/plates/test/img --out shipped
    env/bin/python -c "import mmfood; print(mmfood.config('bayes_gourmetnet_uec'))" | grep site-packages
    rm -rf env demo shipped
}

from_wheel() {
    git clone --quiet "$checkout" source
    env/bin/python -m pip wheel --no-deps --wheel-dir wheel ./source
    env/bin/python -m pip install wheel/*.whl
}

check from_wheel
check env/bin/python -m pip install "git+file://$checkout"
echo "Both installs run the demo and the shipped model."
