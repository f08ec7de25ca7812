#!/usr/bin/env bash
# shellcheck source=tests/examples/common.sh
source "$(dirname "$0")/common.sh"
small_runs_only && {
  prints 'accuracy on 2 new' spool-trees --train 40 --test 2 --epochs 1 --width 8
  exit
}

prints 'accuracy on 200 new expressions: (9[0-9]|100)\.[0-9]%$' spool-trees --test 200 --tensorboard events
[[ $(grep -ao loss events/*tfevents* | wc -l) == 5 ]] || fail "the events are not a loss for each epoch"
grep -q 'ms with batched$' output || fail "no times in: $(cat output)"
