"""Runs a verb of the ``stransgan`` command from this checkout."""
import os
import sys
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def run(verb: str) -> None:
    """Use this Python if it has the dependencies, and otherwise the checkout's .venv."""
    if not all(map(find_spec, ('mmengine', 'torch_fidelity', 'pillow_heif'))):
        python = ROOT / '.venv/bin/python'
        if not python.exists() or Path(sys.prefix) == ROOT / '.venv':
            sys.exit(
                f'error: the dependencies are not installed. Run: bash {ROOT}/tools/setup_env.sh')
        os.execv(python, [str(python), *sys.argv])
    # The tools go last, to shadow nothing. A spawned worker still needs them, for this module.
    sys.path[:] = [str(ROOT), *sys.path[1:], sys.path[0]]
    from stransgan_mm.cli.main import main
    main([verb, *sys.argv[1:]])
