#!/usr/bin/env bash
# shellcheck source=tests/examples/common.sh
source "$(dirname "$0")/../examples/common.sh"

# ends_with HOW PATTERN: the whole job fails with that message, and does not hang.
ends_with() {
  local status=0
  timeout 60 "$MPIEXEC" -n 3 spool-mpi-tests --go-wrong "$1" >output 2>&1 || status=$?
  ((status != 0 && status != 124)) || fail "$1 exited with $status: $(cat output)"
  grep -Eq -- "$2" output || fail "$1 said: $(cat output)"
}

ends_with throw 'the last rank threw'
ends_with backward 'the last rank threw'
ends_with die '[Ss]ignal 9'
ends_with return 'rank 2 has stopped'
ends_with exit 'rank 2 has stopped'
ends_with thread 'rank 2 has stopped'
ends_with hide 'rank 2 has stopped'
ends_with stray 'rank 2 is summing 3 Float32 elements'
ends_with share 'Call DataParallel::gather_gradients'
ends_with gradient 'rank 2 is reading a split gradient'
ends_with another 'doing so with other tensors'
ends_with state "rank 2 is reading a split optimizer's state"
ends_with data 'give every rank the same data'
ends_with split 'another subset than the root'
ends_with own 'the last rank threw'

"$MPIEXEC" -n 3 spool-mpi-tests --go-wrong not || fail "ranks that all exit with 0 gave $?"
