#!/usr/bin/env bash
# MMEngine asks for opencv-python, which needs a libGL that bare servers lack. Where it
# does not import, this puts the headless build of the same version over it.
set -euo pipefail
python=${1:-python3}
if ! "$python" -c 'import cv2' 2>/dev/null; then
  version=$("$python" -c 'from importlib.metadata import version; print(version("opencv-python"))')
  "$python" -m pip install --quiet --force-reinstall --no-deps "opencv-python-headless==$version"
  "$python" -c 'import cv2'
fi
