#!/usr/bin/env bash
# Trains on N GPUs, or on N CPU processes where there are none.
# For several nodes, set NNODES, NODE_RANK, MASTER_ADDR and PORT on each.
set -euo pipefail
if (($# < 2)); then
  echo "usage: $0 CONFIG N [arguments of train.py]" >&2
  exit 2
fi
exec "${PYTHON:-python3}" "$(dirname "$0")/launch.py" "$2" train "$1" "${@:3}"
