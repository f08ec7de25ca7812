#!/usr/bin/env bash
# A habit from PyTorch that cannot work does not compile, and the compiler says what to type.
# Usage: hints_test.sh COMPILER FLAG...
set -euo pipefail
status=0
errors=$("$@" -std=c++20 -fsyntax-only -x c++ - 2>&1 <<'END'
#include <spool/nn.hpp>
using namespace spool;
void habits(Tensor x, nn::Linear& layer) {
  x[0, -1];
  x.tolist();
  x.masked_fill_(x > 0, 1);
  x[0.5];
  nn::Linear copy = layer;
  nn::Sequential<> chain{layer};
  layer.apply([](nn::Linear&) {});
}
END
) || true
for hint in 'error: .*comma' 'error: .*to_vector' 'error: .*x\[mask\] = value' 'an index is an integer' \
  'pass it by reference' 'error: .*std::move' 'error: .*apply<nn::Linear>'; do
  grep -q "$hint" <<<"$errors" || { echo "no \"$hint\" in: $errors" && status=1; }
done
exit "$status"
