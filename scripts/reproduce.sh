#!/usr/bin/env bash
# Every row of one of the paper's tables, then OUTPUT_DIR/report.md. Run it again to carry on.
# Usage: scripts/reproduce.sh imdb|elec|rcv1|rt|dbpedia [--scale=paper|cpu|smoke] [--input_dir=D] [--output_dir=O]
# `advtext reproduce --help` lists the other flags.
set -euo pipefail
if [[ $# -eq 0 || $1 == -* ]]; then
  sed -n '2,4s/^# //p' "$0"
  [[ ${1:-} == -h || ${1:-} == --help ]] || exit 2
  exit
fi
source "$(dirname "$0")/common.sh"
use_venv
exec advtext reproduce --dataset="$1" "${@:2}"
