#!/usr/bin/env bash
# Runs the linter, the type checker and the tests. Arguments go to pytest.
set -euo pipefail
source "$(dirname "$0")/common.sh"
use_venv test
cd "$root"

ruff check .
ruff format --check .
mypy
# Most of the time goes into compiling, which uses one core.
pytest --quiet --numprocesses=auto --maxprocesses=4 --dist=worksteal "$@"
