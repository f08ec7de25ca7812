#!/usr/bin/env bash
# shellcheck source=tests/mpi/hosts.sh
source "$(dirname "$0")/hosts.sh"
# shellcheck source=tests/examples/common.sh
source "$(dirname "$0")/../examples/common.sh"
make_hosts

export OMPI_MCA_mpi_yield_when_idle=1 # the hosts share their cores
patience=120                          # seconds: only what would never end reaches it
job=(timeout -s KILL "$patience" "${on_two_hosts[@]}")
names=$(command -v spool-names-mpi)
tests=$(command -v spool-mpi-tests)
for i in {1..12}; do printf 'a%s,A\nb%s,B\n' "$i" "$i"; done | cat <(echo name,language) - >names.csv
options=(--data names.csv --embedding 8 --hidden 48 --batch-size 8 --threads 1)

cases='--source-file=*one_process*'
if small_runs_only; then cases='--test-case=gradients may be read*'; fi
prints 'test cases: +[1-9]' "${job[@]}" "$tests" --no-colors "$cases"
prints saved "${job[@]}" "$names" "${options[@]}" --epochs 3 --out two-hosts
prints saved timeout -s KILL "$patience" ip netns exec "$first" "$MPIEXEC" -n 2 --mca pml ob1 \
  "$names" "${options[@]}" --epochs 3 --out one-host
same one-host two-hosts

SPOOL_MPI_TIMEOUT=5 "${job[@]}" "$tests" --go-wrong slow || fail "a busy rank was taken for a lost one"
SPOOL_MPI_TIMEOUT=soon refuses 'must be a number of seconds' "${job[@]}" "$tests" --go-wrong not
refuses 'the last rank threw' "${job[@]}" "$tests" --go-wrong throw

await() {
  local deadline=$((SECONDS + patience))
  until "$@"; do
    ((SECONDS < deadline)) || fail "no end to waiting for $*: $(cat output)"
    sleep 0.05
  done
}
has_saved() { [[ $(cksum run 2>/dev/null) != "$before" ]]; }
no_ranks() { ! pgrep --runstates D,R,S -x spool-names-mpi >/dev/null; }
no_launcher() { ! kill -0 "$launcher" 2>/dev/null; }

# start COMMAND...: begins or resumes a run that is far too long to finish, and waits until it saves.
start() {
  before=$(cksum run 2>/dev/null || true)
  "$@" "${options[@]}" --epochs 1000000 --checkpoint run --checkpoint-seconds 0 >output 2>&1 &
  launcher=$!
  await has_saved
}

# With the manual's flags, mpirun itself notices the cut.
start "${on_two_hosts[@]}" --mca oob_tcp_keepalive_time 2 --mca oob_tcp_keepalive_intvl 1 \
  --mca oob_tcp_keepalive_probes 2 "$names"
ip -n "$second" link set cable down
cut=$SECONDS
await no_launcher
if wait "$launcher"; then fail "the job succeeded without its link: $(cat output)"; fi
await no_ranks
((SECONDS - cut < 50)) || fail "the job lasted until the ranks' own timeout: $(cat output)"
# Its words depend on which end of the link gives up first.
grep -Eq 'lost communication|one or more daemons' output || fail "mpirun said: $(cat output)"

# Without them, each rank still ends itself.
ip -n "$second" link set cable up
for host in "$first" "$second"; do ip -n "$host" neighbour flush dev cable; done
SPOOL_MPI_TIMEOUT=5 start "${on_two_hosts[@]}" "$names"
ip -n "$second" link set cable down
cut=$SECONDS
await no_ranks
((SECONDS - cut < 50)) || fail "the ranks ignored their timeout: $(cat output)"
await grep -q 'rank 0 has not reached the others for 5 s' output
grep -q '^resuming' output || fail "the first cut's checkpoint was not used: $(cat output)"
kill -KILL "$launcher"
wait "$launcher" 2>/dev/null || true

start spool-names train
kill -TERM "$launcher"
await no_launcher
grep -q '^resuming' output || fail "the second cut's checkpoint was not used: $(cat output)"
