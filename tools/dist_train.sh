#!/usr/bin/env bash
# Usage: tools/dist_train.sh CONFIG PROCESSES [train's options]
set -euo pipefail
exec "$(dirname "$0")/dist.sh" "$2" train "$1" "${@:3}"
