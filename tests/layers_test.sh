#!/usr/bin/env bash
# Fails if a file in autograd/src includes one from a later folder, or if the tape names what is
# built on it. Usage: layers_test.sh PROJECT
set -euo pipefail
cd "$1/autograd/src"
layers=(runtime kernels tensor shares observers tape calls leaves ops writes higher_order batching inspect)

status=0
[[ $(printf '%s\n' "${layers[@]}" | sort) == "$(printf '%s\n' * | sort)" ]] ||
  { echo "the folders are not those listed here" && status=1; }
for i in "${!layers[@]}"; do
  for later in "${layers[@]:i+1}"; do
    if grep -rn "#include \"$later/" "${layers[i]}"; then status=1; fi
  done
done
if grep -rniE 'mpi\b|\branks?\b|sparse|\brows?\b|batch|defer' tape; then status=1; fi
if grep -rnE 'scheduler|promise\b|put_off|defer' --include='*.cpp' ops; then status=1; fi
exit "$status"
