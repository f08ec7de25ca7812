#!/usr/bin/env bash
# usage: compile.sh PYTHON [PAGE]; compiles the README's script, or that page's, and the README's
# twin for that Python's libtorch.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
includes=$("${1:?name a Python that has torch}" -c '
from torch.utils.cpp_extension import include_paths
print(*(f"-I{path}" for path in include_paths()), sep="\n")')
mapfile -t libtorch <<<"$includes"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
awk -v part=program -v out="$work/script.cpp" -f "$root/tests/docs/extract.awk" "${2:-$root/README.md}"

# Prints seconds and peak kilobytes.
compile() {
  command time -o "$work/cost" -f '%e %M' c++ -std=c++20 -O2 -c -o "$work/script.o" "$@"
  cat "$work/cost"
}

for _ in 1 2 3 4 5; do
  compile "$work/script.cpp" -I"$root"/{autograd,nn,data}/include
  compile "$root/bench/peers/libtorch_script.cpp" "${libtorch[@]}"
done | paste - - | awk '{
  printf "spool %.1f s and %d MB, libtorch %.1f s and %d MB, ratio %.1f\n",
    $1, $2 * 0.001024, $3, $4 * 0.001024, $3 / $1
}'
