# Sourced by the other scripts.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# use_venv [EXTRA]: installs this checkout into .venv, and puts that on the path.
use_venv() {
  local python=${PYTHON:-python3}
  if [[ ! -x $root/.venv/bin/pip ]]; then
    if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
      echo "Error: advtext needs Python 3.11 or later. Name one with PYTHON=python3.11." >&2
      exit 1
    fi
    "$python" -m venv "$root/.venv"
  fi
  export PATH=$root/.venv/bin:$PATH
  echo "Installing into $root/.venv"
  # Strict mode links each file, which mypy can follow.
  pip install --quiet --disable-pip-version-check --constraint "$root/constraints.txt" \
    --editable "$root${1:+[$1]}" --config-settings editable_mode=strict
}

heading() {
  printf '\n== %s\n' "$1"
}

# print_error NAME EVAL_DIR
print_error() {
  python -c 'import json, sys
print("{:30}{error_percent:6.2f}% of {examples:,} reviews".format(sys.argv[1], **json.load(sys.stdin)))' \
    "$1" < "$2/metrics.json"
}
