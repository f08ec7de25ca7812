#!/usr/bin/env bash
sample=$(cd "$(dirname "$0")/../../examples/tagger/sample" && pwd)
# shellcheck source=tests/examples/common.sh
source "$(dirname "$0")/common.sh"
RANDOM=1

# stop_once SIGNAL COMMAND...: signals it a random moment after it has saved, and returns its status.
stop_once() {
  local before
  before=$(cksum run 2>/dev/null || true)
  "${@:2}" >output 2>&1 &
  while [[ $(cksum run 2>/dev/null || true) == "$before" ]] && kill -0 $! 2>/dev/null; do sleep 0.002; done
  sleep "0.00$((RANDOM % 10))"
  kill "-$1" $! 2>/dev/null || true
  wait $! 2>/dev/null
}

# check_resume KILLS COMMAND...
check_resume() {
  local train=("${@:2}" --threads 2) status i
  rm -f run
  prints saved "${train[@]}" --out unbroken --log unbroken.log --tensorboard unbroken.events
  train+=(--checkpoint run --out resumed --log resumed.log --tensorboard resumed.events)
  for ((i = 0; i < $1; ++i)); do stop_once KILL "${train[@]}" --checkpoint-seconds 0 || true; done
  status=0
  stop_once INT "${train[@]}" --checkpoint-seconds 0 || status=$?
  [[ $status == 0 ]] || grep -q 'same command resumes' output || fail "Ctrl-C gave $status: $(cat output)"
  prints '^resuming from run' "${train[@]}"
  same unbroken resumed
  same unbroken.log resumed.log
  (($(cat resumed.events/* | wc -c) == $(cat unbroken.events/* | wc -c))) || fail "events were lost or repeated"
  [[ -z $(find . -name '.spool-*') ]] || fail "a draft was left behind"
}

names=(spool-names train --embedding 8 --hidden 16)
if small_runs_only; then
  check_resume 2 "${names[@]}" --epochs 1
  exit
fi
check_resume 3 spool-lm train --text "$sample/test.conllu" --width 16 --batch-size 8 --epochs 4
check_resume 5 spool-tagger train --train "$sample/train.conllu" --encoder transformer --crf --batch-size 8
refuses 'program was spool-tagger' "${names[@]}" --checkpoint run
check_resume 20 "${names[@]}" --epochs 30

cp run kept
refuses '--lr was 0.006, and is now 0.1' "${names[@]}" --epochs 30 --lr 0.1 --checkpoint run
refuses '--precision was highest, and is now medium' "${names[@]}" --epochs 30 --precision medium --checkpoint run
refuses '--held-out was 0.1, and is now 0' "${names[@]}" --epochs 30 --held-out 0 --checkpoint run
printf 'name,language\na,A\nb,B\n' >other.csv
refuses "the data's digest was" "${names[@]}" --epochs 30 --data other.csv --checkpoint run
refuses 'is not a checkpoint' "${names[@]}" --checkpoint unbroken
same run kept

# A limit on the size of files stands in for a full disk.
(
  trap '' XFSZ
  ulimit -f 4
  refuses 'cannot write kept' "${names[@]}" --epochs 1 --out kept --overwrite
)
same run kept
