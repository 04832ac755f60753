#!/usr/bin/env bash
# Makes .venv if need be, and runs the tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
bash tools/setup_env.sh dev
exec .venv/bin/python -m pytest "$@"
