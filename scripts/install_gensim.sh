#!/usr/bin/env bash
# Installs gensim with the pip on the path. Where it has no wheel, as for Python 3.14, this needs a C++ compiler.
set -euo pipefail
export PIP_CONSTRAINT=$(cd "$(dirname "$0")/.." && pwd)/constraints.txt PIP_DISABLE_PIP_VERSION_CHECK=1
pip install --quiet --only-binary=gensim gensim 2>/dev/null && exit

echo "Compiling gensim, which has no wheel for this Python"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
pip download --quiet --no-deps --dest "$scratch" gensim
(
  cd "$scratch"  # Not for pip, which a version manager chooses by the working folder.
  tar -xzf gensim-*.tar.gz --strip-components=1
  # The archive's C is too old for this Python. Without it, the build generates it anew.
  find gensim -name '*.c' -delete -o -name '*.cpp' -delete
  # One extension comes without its source. It serves edit distances, which advtext does not use.
  sed -i.old '/similarities\/fastss/d' setup.py
  sed -i.old '/levenshtein/d' gensim/similarities/__init__.py
  printf '\n[build_ext]\nparallel = 4\n' >>setup.cfg
)
pip install --quiet --no-compile "$scratch"
