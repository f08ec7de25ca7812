#!/usr/bin/env bash
# Fails if a public op has no row in the benchmark of ops, or none in its twin for PyTorch.
# Usage: ops_table_test.sh PROJECT
set -euo pipefail
cd "$1"
headers=autograd/include/spool/autograd

# These give a tensor, but compute none.
not_ops='detach|grad|name|named|readable|requires_grad_'
ops=$(sed -nE 's/^ *(inline )?(Tensor|ValuesAndIndices|std::vector<Tensor>) (\w+)\(.*/\3/p
               s/^bool (\w+)\(.*/\1/p' "$headers"/ops/*.hpp "$headers"/{creation,random,tensor}.hpp |
  grep -vxE "$not_ops" | sort -u)
rows=$(sed -n '/clang-format off/,/clang-format on/p' bench/ops.cpp | grep -oE '\b[A-Z]+\(\w+' |
  cut -d'(' -f2 | sort -u)
twins=$(grep -oE 'family\("[^"]+"|^ +"\w+":' bench/peers/pytorch_ops.py | grep -oE '\w+' | sort -u)

status=0
require_all() {
  local missing
  missing=$(comm -23 <(echo "$1") <(echo "$2") | xargs)
  [[ -z $missing ]] || { echo "$3 has no row for: $missing" && status=1; }
}
require_all "$ops" "$rows" bench/ops.cpp
require_all "$rows" "$twins" bench/peers/pytorch_ops.py
count=$(wc -l <<<"$ops")
((count > 100)) || { echo "found only $count ops in the headers" && status=1; }
exit "$status"
