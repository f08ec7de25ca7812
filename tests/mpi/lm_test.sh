#!/usr/bin/env bash
root=$(cd "$(dirname "$0")/../.." && pwd)
# shellcheck source=tests/examples/common.sh
source "$(dirname "$0")/../examples/common.sh"

# The lines that the manual shows are those of the two programs.
has() { grep -Fq -- "$2" "$root/examples/$1" || fail "$1 lacks this line of the manual: $2"; }
shown=0
while IFS= read -r line; do
  [[ $line == +* ]] || has lm/train.cpp "${line:1}"
  [[ $line == -* ]] || has lm-mpi/main.cpp "${line:1}"
  shown=$((shown + 1))
done < <(awk '/^```/ { inside = $0 == "```diff"; next } inside' "$root/docs/mpi.md")
((shown > 0)) || fail "the manual shows no lines"

for i in {1..29}; do seq -s ' ' "$i" $((i + i % 7)); done >lines
options=(--text lines --width 80 --layers 1 --batch-size 5 --epochs 2 --lr 0.001 --dropout 0 --threads 1)
prints saved spool-lm train "${options[@]}" --out one --log one.log
prints saved spool-lm-mpi train "${options[@]}" --out alone
same one alone

for ranks in 2 3; do
  prints saved "$MPIEXEC" -n $ranks spool-lm-mpi "${options[@]}" --out job --log job.log --checkpoint run-$ranks
  [[ $(grep -c '^saved' output) == 1 ]] || fail "more than one rank printed: $(cat output)"
  paste <(grep -Eo '[0-9.]+' one.log) <(grep -Eo '[0-9.]+' job.log) |
    awk '($1 - $2) ^ 2 > (1e-4 * $1) ^ 2 { differs = 1 } END { exit differs || NR != 6 }' ||
    fail "one process logged $(cat one.log), and $ranks ranks $(cat job.log)"
  spool-mpi-tests --compare one job || fail "$ranks ranks trained other weights than one process"
done
prints '^resuming' spool-lm train "${options[@]}" --out resumed --checkpoint run-3
same job resumed
