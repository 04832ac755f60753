#!/usr/bin/env bash
# Makes .venv in the checkout and installs the package there, with the extras named in
# the argument, such as "dev". It does nothing if that is already done.
set -euo pipefail
cd "$(dirname "$0")/.."
extras=${1:-}
stamp=".venv/installed-${extras:-base}"
wanted=$(pwd && cat setup.py requirements/*.txt | cksum)
if [[ -f $stamp && $(<"$stamp") == "$wanted" ]]; then
  exit 0
fi

# The version in .python-version is the newest that every library has a build for.
python=${PYTHON:-$(command -v "python$(<.python-version)" || echo python3)}
if [[ ! -x .venv/bin/pip ]]; then
  if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))'; then
    echo "error: Python 3.10 or later is needed. Name one with PYTHON=..." >&2
    exit 1
  fi
  "$python" -m venv .venv
fi
echo "Installing into .venv. With PyTorch, this takes a few minutes the first time."
.venv/bin/python -m pip install --quiet --editable ".[onnx,parquet,studio${extras:+,$extras}]"
bash tools/mend_opencv.sh .venv/bin/python
echo "$wanted" >"$stamp"
