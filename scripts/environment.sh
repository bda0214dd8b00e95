# Sourced by the other scripts. `use_venv [EXTRA]` installs this checkout into .venv and activates it.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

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
