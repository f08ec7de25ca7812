#!/usr/bin/env bash
# The ports of PyTorch programs learn their tasks.
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=tests/examples/common.sh
source "$here/common.sh"

if small_runs_only; then
  prints 'reversed is' port-attention_decoder 3
  prints '^Satoshi: ' port-names_rnn "$here/../../examples/names/sample" 3
  succeeds port-gpt "$here/common.sh" 2
  exit
fi
prints 'reversed is tensor\(\[\[5, 1, 4, 1, 3\]\]\)' port-attention_decoder 300
prints '^5000 loss [12]\.' port-names_rnn "$here/../../examples/names/sample" 5000
yes 'to be or not to be' | head -n 50 >text || true
prints 'to be or not to be' port-gpt text 300
