#!/usr/bin/env bash
# The paper's pipeline on all of IMDB, with a model small enough for two cores. Run it again to resume.
# Usage: scripts/imdb_cpu.sh [ACLIMDB_DIR [OUTPUT_DIR]]. Without a folder, IMDB is downloaded.
set -euo pipefail
source "$(dirname "$0")/common.sh"
use_venv
out=${2:-$root/runs/imdb_cpu}

heading "Vocabulary and corpus"
advtext gen_vocab --dataset=imdb --imdb_input_dir="${1:-}" --max_vocab_size=30000 --output_dir="$out/data"
advtext gen_data --output_dir="$out/data"

heading "Language model"
advtext pretrain_lm --data_dir="$out/data" --train_dir="$out/lm" \
  --embedding_dims=128 --rnn_cell_size=256 --num_candidate_samples=256 --keep_prob_emb=0.9 \
  --batch_size=64 --learning_rate=0.004 --learning_rate_decay_factor=0.9998 --max_steps=9000

shared=(--data_dir="$out/data" --pretrained_model_dir="$out/lm"
  --keep_prob_emb=0.8 --learning_rate_decay_factor=0.999 --validate_steps=200)

heading "Classifier without adversarial training"
# It overfits after two epochs.
advtext train_classifier "${shared[@]}" --train_dir="$out/none" --learning_rate=0.004 --max_steps=600

heading "Classifier with adversarial and virtual adversarial training"
advtext train_classifier "${shared[@]}" --train_dir="$out/atvat" --learning_rate=0.002 --max_steps=1600 \
  --adv_training_method=atvat --perturb_norm_length=3

compare_on_test "$out" atvat
