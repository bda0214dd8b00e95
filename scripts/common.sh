# Sourced by the other scripts.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# use_venv [EXTRA]: installs this checkout into .venv, and puts that on the path.
use_venv() {
  local python=${PYTHON:-python$(<"$root/.python-version")}
  local supported='import sys; sys.exit(sys.version_info[:2] not in ((3, 13), (3, 14)))'
  if [[ ! -x $root/.venv/bin/pip ]]; then
    if ! "$python" -c "$supported"; then
      echo "Error: advtext needs Python 3.14 or 3.13. Name one with PYTHON=/path/to/python." >&2
      exit 1
    fi
    "$python" -m venv "$root/.venv"
  elif ! "$root/.venv/bin/python" -c "$supported"; then
    echo "Error: $root/.venv has neither Python 3.14 nor 3.13. Delete that folder, and run this again." >&2
    exit 1
  fi
  export PATH=$root/.venv/bin:$PATH
  # Modules are compiled when first used. If that is not kept, each process takes ten seconds longer to start.
  unset PYTHONDONTWRITEBYTECODE
  echo "Installing into $root/.venv"
  bash "$root/scripts/install_gensim.sh"
  # Strict mode links each file, which mypy can follow.
  pip install --quiet --no-compile --disable-pip-version-check --constraint "$root/constraints.txt" \
    --editable "$root${1:+[$1]}" --config-settings editable_mode=strict
}

heading() {
  printf '\n== %s\n' "$1"
}

# compare_on_test DIR METHOD: evaluates the classifiers DIR/none and DIR/METHOD on DIR/data.
compare_on_test() {
  heading "Test error"
  for method in none "$2"; do
    advtext evaluate --data_dir="$1/data" --checkpoint_dir="$1/$method" --eval_dir="$1/$method/test"
  done
  python - "$1" "$2" <<'PYTHON'
import json, pathlib, sys

print()
for method, name in (("none", "Without"), (sys.argv[2], "With")):
    metrics = json.loads(pathlib.Path(sys.argv[1], method, "test/metrics.json").read_text())
    print(name, "adversarial training: {error_percent:.2f}% error on {examples:,} reviews".format(**metrics))
PYTHON
}
