#!/usr/bin/env bash
# Usage: tools/dist_test.sh CONFIG CHECKPOINT PROCESSES [test's options]
set -euo pipefail
exec "$(dirname "$0")/dist.sh" "$3" test "$1" "$2" "${@:4}"
