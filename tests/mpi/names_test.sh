#!/usr/bin/env bash
fixtures=$(cd "$(dirname "$0")/../fixtures" && pwd)
# shellcheck source=tests/examples/common.sh
source "$(dirname "$0")/../examples/common.sh"

options=(--embedding 8 --hidden 16 --threads 1 --epochs 12)
if small_runs_only; then options=(--embedding 2 --hidden 2 --threads 1 --epochs 1 --batch-size 256); fi
job() { "$MPIEXEC" -n "$1" spool-names-mpi "${options[@]}" "${@:2}"; }

prints saved spool-names train "${options[@]}" --out one
prints saved spool-names-mpi train "${options[@]}" --out alone
same one alone

prints 'held-out accuracy' job 2 --out unbroken --log unbroken.log --report page.html
[[ $(grep -c '^saved' output) == 1 ]] || fail "more than one rank printed: $(cat output)"
prints '^Nakamura' spool-names predict --model unbroken Nakamura
refuses 'no-such-folder' job 2 --data no-such-folder
printf 'name,language\nab,A\nba,A\naa,B\nbb,B\n' >here.csv
printf 'name,language\nab,B\nba,B\naa,A\nbb,A\n' >there.csv
refuses "rank 1 differs from the root in the data's digest" \
  job 1 --data here.csv : -n 1 spool-names-mpi "${options[@]}" --data there.csv
prints ': 4 to train on, 0 held out' job 2 --data here.csv --held-out 0
if small_runs_only; then exit; fi

# Only the root reads a checkpoint, but every rank must take the defaults that it began under.
cp "$fixtures/checkpoint-1.safetensors" released
prints '^resuming' "$MPIEXEC" -n 2 spool-names-mpi --embedding 4 --hidden 6 --layers 2 --epochs 4 --lr 0.02 \
  --threads 1 --checkpoint released

# stop_rank SIGNAL: signals one rank once the job has saved. The job must then fail.
stop_rank() {
  local before
  before=$(cksum run 2>/dev/null || true)
  "$MPIEXEC" -n 2 spool-names-mpi "${options[@]}" --checkpoint run --checkpoint-seconds 0 --out early >output 2>&1 &
  while [[ $(cksum run 2>/dev/null || true) == "$before" ]] && kill -0 $! 2>/dev/null; do sleep 0.002; done
  pkill "-$1" --newest --parent $!
  if wait $!; then fail "the job went on without a rank: $(cat output)"; fi
}

stop_rank KILL
grep -q 'signal 9' output || fail "no word of the dead rank: $(cat output)"
stop_rank TERM
grep -q 'same command resumes' output || fail "SIGTERM gave: $(cat output)"
cp run for-three
cp run for-one
prints '^resuming' job 2 --checkpoint run --out resumed --log resumed.log
same unbroken resumed
same unbroken.log resumed.log
prints '^resuming' job 3 --checkpoint for-three --out three
prints '^resuming' spool-names train "${options[@]}" --checkpoint for-one --out one
