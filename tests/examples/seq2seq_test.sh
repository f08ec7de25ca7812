#!/usr/bin/env bash
# shellcheck source=tests/examples/common.sh
source "$(dirname "$0")/common.sh"
small_runs_only && {
  prints 'exact matches on 2 unseen' spool-seq2seq --train 40 --test 2 --epochs 1
  exit
}

prints 'on 100 unseen dates: greedy (9[0-9]|100), beam of 4 (9[0-9]|100)$' spool-seq2seq --test 100
[[ $(grep -c '|$' output) == 10 ]] || fail "no attention map in: $(cat output)"
prints 'greedy ([0-9]+), beam of 1 \1$' spool-seq2seq --test 100 --epochs 1 --beam 1 --tensorboard events
grep -q loss events/*tfevents* || fail "no loss among the events"
