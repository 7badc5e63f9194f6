#!/usr/bin/env bash
# Lint, types and tests, in .venv. Any arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")"
[ -x .venv/bin/python ] || python3 -m venv .venv
export PATH="$PWD/.venv/bin:$PATH"
pip install --quiet --editable ".[test,dev]"
ruff check .
ruff format --check .
mypy --strict tidlcheck
python -m pytest "$@"
