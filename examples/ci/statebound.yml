# Copy this file to .github/workflows/. The commands take their paths from [tool.statebound].
name: Specs

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  statebound:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with:
          # Without submodules, `fetch-depth: 2` is enough.
          fetch-depth: 0
          submodules: recursive
          persist-credentials: false

      - uses: actions/setup-python@v7
        with:
          python-version: "3.15"

      - name: Install statebound
        id: install
        # List statebound there, pinned to a version or a commit.
        run: python -m pip install -r requirements-dev.txt

      - name: Prove the specs
        run: statebound check --format github

      # A pull request is checked out as a merge, whose first parent is the target branch.
      - name: Compare the specs with the target branch
        if: ${{ !cancelled() && steps.install.outcome == 'success' && github.event_name == 'pull_request' }}
        run: statebound diff --against HEAD^1 --format github --summary "$GITHUB_STEP_SUMMARY"

      - name: Check that the generated code is current
        run: statebound generate --check
