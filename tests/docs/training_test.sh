#!/usr/bin/env bash
# usage: training_test.sh BIN; the script of docs/training.md ends alike however it is stopped.
sample=$(cd "$(dirname "$0")/../../examples/names/sample" && pwd)
# shellcheck source=tests/examples/common.sh
source "$(dirname "$0")/../examples/common.sh"

mkdir unbroken resumed
{
  echo name,language
  for language in Finnish Greek Japanese Polish; do sed "s/\$/,$language/" "$sample/$language.txt"; done
} | gzip | tee unbroken/names.csv.gz >resumed/names.csv.gz

cd unbroken
prints '^epoch 4  loss [0-9.]+  held-out [0-9.]+  [0-9.]+ s$' doc-training
[[ $(tail -4 log.jsonl | grep -oE 'true|false' | xargs) == 'true false false false' ]] ||
  fail "it did not stop three epochs after the best: $(cat log.jsonl)"

# stop_once SIGNAL: signals the script once it has saved again, and prints its status.
stop_once() {
  local before status=0
  before=$(stat -c %y run.safetensors 2>/dev/null || true)
  doc-training >output 2>&1 &
  while [[ $(stat -c %y run.safetensors 2>/dev/null) == "$before" ]] && kill -0 $! 2>/dev/null; do :; done
  kill "-$1" $! 2>/dev/null || true
  wait $! 2>/dev/null || status=$?
  echo "$status"
}

# Events hold the time, so their sizes are compared, without the 40 bytes that start each file.
event_bytes() { tail -qc +41 "$1"/runs/names/* | wc -c; }

# On a busy machine the script may finish before the signals come, which proves nothing.
cd ../resumed
for _ in {1..10}; do
  rm -f run.safetensors
  statuses=$(for signal in KILL INT KILL TERM KILL; do stop_once $signal; done | xargs)
  prints trainable doc-training
  same best.safetensors ../unbroken/best.safetensors
  same log.jsonl ../unbroken/log.jsonl
  (($(event_bytes .) == $(event_bytes ../unbroken))) || fail "events were lost or repeated"
  if [[ $statuses == "137 130 "* ]]; then exit; fi
done
fail "the stopped runs gave $statuses"
