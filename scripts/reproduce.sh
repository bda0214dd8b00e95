#!/usr/bin/env bash
# Every row of a paper's table, then OUTPUT_DIR/report.md. Run it again to carry on.
# Usage: scripts/reproduce.sh DATASET [--table=ulmfit] [--scale=paper|cpu|smoke] [--input_dir=D] [--output_dir=O]
# DATASET is imdb, elec, rcv1, rt, dbpedia, trec, ag_news, yelp_polarity or yelp_full.
# `advtext reproduce --help` lists the other flags.
set -euo pipefail
if [[ $# -eq 0 || $1 == -* ]]; then
  sed -n '2,5s/^# //p' "$0"
  [[ ${1:-} == -h || ${1:-} == --help ]] || exit 2
  exit
fi
source "$(dirname "$0")/common.sh"
use_venv
exec advtext reproduce --dataset="$1" "${@:2}"
