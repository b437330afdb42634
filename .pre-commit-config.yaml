repos:
  - repo: local
    hooks:
      - id: lint
        name: ruff, mypy and import-linter
        entry: make lint
        language: system
        pass_filenames: false
        types_or: [python, toml]
      - id: quick
        name: the quick tests
        entry: make quick
        language: system
        pass_filenames: false
        stages: [pre-push]
