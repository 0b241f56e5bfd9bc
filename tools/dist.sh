#!/usr/bin/env bash
# Usage: tools/dist.sh PROCESSES {train,test,predict,audit} [the command's arguments]
# One process for each GPU, or several on a CPU. The variables are OpenMMLab's.
set -euo pipefail
exec "${PYTHON:-python}" -m torch.distributed.run \
    --nnodes="${NNODES:-1}" --node-rank="${NODE_RANK:-0}" \
    --master-addr="${MASTER_ADDR:-127.0.0.1}" --master-port="${PORT:-29500}" \
    --nproc-per-node="$1" "$(dirname "$0")/$2.py" "${@:3}" --launcher pytorch
