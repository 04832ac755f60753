#!/usr/bin/env bash
# Makes .venv-mmagic, where mmagic works (Python 3.10, torch 2.1, mmcv's compiled ops), and
# installs this package there. It needs micromamba, mamba or conda.
set -euo pipefail
cd "$(dirname "$0")/.."
env=$PWD/.venv-mmagic
wanted=$(pwd && cat setup.py requirements/*.txt tools/setup_mmagic_env.sh | cksum)
if [[ -f $env/installed && $(<"$env/installed") == "$wanted" ]]; then
  exit 0
fi
conda=$(command -v micromamba || command -v mamba || command -v conda) || {
  echo "error: install micromamba, mamba or conda first." >&2
  exit 1
}
rm -rf "$env"
"$conda" create --yes --quiet --prefix "$env" --override-channels --channel conda-forge \
  python=3.10 'mmcv=2.1.0=cpu*' torchvision 'numpy<2' pip
"$env/bin/python" -m pip install --quiet --requirement requirements/mmagic.txt
# A step of its own and with no pins, as for someone who has mmagic already.
"$env/bin/python" -m pip install --quiet --editable .
bash tools/mend_opencv.sh "$env/bin/python"
echo "$wanted" >"$env/installed"
