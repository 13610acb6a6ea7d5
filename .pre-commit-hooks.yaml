# Each hook takes its paths from [tool.statebound] in pyproject.toml, or from `args`. They always
# run, because a `files` pattern matches neither a deleted spec nor an updated submodule.
- id: statebound-check
  name: statebound check
  description: Prove the specs.
  entry: statebound hook check
  language: python
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: "3.2.0"

- id: statebound-diff
  name: statebound diff
  description: Refuse a change to a spec that breaks callers, a guarantee or stored runs.
  entry: statebound hook diff
  language: python
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: "3.2.0"

- id: statebound-generate
  name: statebound generate --check
  description: Refuse generated code that is out of date.
  entry: statebound hook generate --check
  language: python
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: "3.2.0"
