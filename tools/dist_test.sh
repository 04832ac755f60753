#!/usr/bin/env bash
# Scores on N GPUs, or on N CPU processes where there are none.
set -euo pipefail
if (($# < 3)); then
  echo "usage: $0 CONFIG CKPT N [arguments of test.py]" >&2
  exit 2
fi
exec "${PYTHON:-python3}" "$(dirname "$0")/launch.py" "$3" test "$1" "$2" "${@:4}"
