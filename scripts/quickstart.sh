#!/usr/bin/env bash
# Runs every stage on 25,000 real movie reviews, with a small model. Run it again to resume.
# Usage: scripts/quickstart.sh [OUTPUT_DIR]
set -euo pipefail
source "$(dirname "$0")/common.sh"
use_venv quickstart
out=${1:-$root/runs/quickstart}

heading "Vocabulary and corpus"
advtext gen_vocab --dataset=movie_reviews --max_vocab_size=15000 --output_dir="$out/data"
advtext gen_data --output_dir="$out/data"

heading "Language model"
advtext pretrain_lm --data_dir="$out/data" --train_dir="$out/lm" \
  --embedding_dims=64 --rnn_cell_size=128 --num_candidate_samples=128 --keep_prob_emb=1 \
  --batch_size=64 --learning_rate=0.01 --learning_rate_decay_factor=0.999 --max_steps=800

for method in none at; do
  heading "Classifier, --adv_training_method=$method"
  advtext train_classifier --data_dir="$out/data" --pretrained_model_dir="$out/lm" --train_dir="$out/$method" \
    --adv_training_method=$method --perturb_norm_length=0.3 --keep_prob_emb=0.9 \
    --learning_rate=0.006 --learning_rate_decay_factor=0.998 --max_steps=900 --validate_steps=300
done

compare_on_test "$out" at
