#!/usr/bin/env bash
# Installs a wheel, and then the committed checkout by its git URL, each into a new environment
# outside the checkout, and runs the demo, the shipped model and the demo's exported file from each.
# The light install then runs that file.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

check() {
    "${PYTHON:-python3}" -m venv env
    "$@"
    rm -rf demo
    env/bin/mmfood demo --out demo
    env/bin/mmfood predict myfood demo/plates/val/img --out shipped
    env/bin/mmfood predict demo/segmenter.onnx demo/plates/val/img --out exported
    env/bin/python -c "import mmfood; print(mmfood.config('bayes_gourmetnet_uec'))" | grep site-packages
    rm -rf env shipped exported
}

from_wheel() {
    git clone --quiet "$checkout" source
    env/bin/python -m pip wheel --no-deps --wheel-dir wheel ./source
    env/bin/python -m pip install wheel/*.whl
}

check from_wheel
check env/bin/python -m pip install "git+file://$checkout"

"${PYTHON:-python3}" -m venv light
light/bin/python -m pip install ./source/tools/light
light/bin/mmfood predict demo/segmenter.onnx demo/plates/val/img --out exported
echo "All three installs work. The light one takes $(du -s --block-size=1000000 light | cut -f1) MB."
