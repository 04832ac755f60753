#!/usr/bin/env bash
# All GPU tests, then the benchmark eager, with the Triton kernel, and compiled. It downloads
# nothing, so it runs in the Python on the PATH, which needs the "dev" requirements.
set -euo pipefail
cd "$(dirname "$0")/.."
python=${PYTHON:-python3}
"$python" -c 'import sys, torch; sys.exit(None if torch.cuda.is_available() else "error: no GPU was found.")'
"$python" -m pytest tests/test_devices.py -k cuda
benchmark() { echo "With ${*: -1}:" && "$python" -m stransgan_mm benchmark --seconds 1 --rounds 3 "$@"; }
benchmark --cfg-options model.compile=False
for switch in model.triton=True model.compile=auto; do
  benchmark --sizes 256 --tasks generator step --cfg-options "$switch"
done
