# The hooks use the checkout's .venv: run `bash tools/setup_env.sh dev` first.
repos:
  - repo: local
    hooks:
      - id: yapf
        name: yapf
        entry: .venv/bin/yapf --in-place
        language: system
        types: [python]
      - id: ruff
        name: ruff
        entry: .venv/bin/ruff check
        language: system
        types: [python]
      - id: mypy
        name: mypy
        entry: .venv/bin/mypy
        language: system
        types: [python]
        pass_filenames: false
