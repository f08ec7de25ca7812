#!/usr/bin/env bash
# A program replaces only what spool wrote for the same purpose, and finds out before it trains.
bert=$(cd "$(dirname "$0")/../reference/tiny-bert" && pwd)
# shellcheck source=tests/examples/common.sh
source "$(dirname "$0")/common.sh"

printf 'name,language\nab,One\nba,One\ncd,Two\ndc,Two\n' >table.csv
names=(spool-names train --data table.csv --embedding 4 --hidden 4 --epochs 2)
printf '<!doctype html>\nmy own\n' | tee kept >own
for option in --out --log --report --checkpoint; do
  refuses "Give $option another path, or add --overwrite" "${names[@]}" "$option" own
  same own kept
  cp kept "replaced$option"
  : >"empty$option"
  for _ in 1 2; do prints saved "${names[@]}" "$option" "empty$option"; done
  prints saved "${names[@]}" "$option" "replaced$option" --overwrite
done
[[ $(wc -l <empty--log) == 2 ]] || fail "the log is: $(cat empty--log)"
refuses 'is not a model' "${names[@]}" --out empty--checkpoint
refuses 'is not a log' "${names[@]}" --log empty--report
echo '{"epoch":1,"loss":0.5,"note":"mine"}' >own.jsonl
refuses 'is not a log' "${names[@]}" --log own.jsonl
chmod a-w empty--log
refuses 'read-only' "${names[@]}" --log empty--log

for option in --html --dot --trace; do refuses --overwrite spool-tour "$option" own; done
small_runs_only || for _ in 1 2; do succeeds spool-tour --html page --dot graph --trace trace; done

# Standard output is appended to, however it was opened.
echo 'an earlier run' >run.log
into run.log "${names[@]}" --log /dev/stdout
"${names[@]}" --log /dev/stdout >fresh.log
[[ $(head -1 run.log) == 'an earlier run' ]] || fail "it lost a line: $(cat run.log)"
for log in run.log fresh.log; do
  [[ $(grep -Ec '^(\{"epoch":[12],.*\}|epoch [12]/2 .* s|saved .*)$' $log) == 5 ]] || fail "$log is: $(cat $log)"
done

# Each run removes only its own events.
succeeds "${names[@]}" --tensorboard runs --seed 1
cp runs/*1 first.events
for _ in 1 2; do succeeds "${names[@]}" --tensorboard runs --checkpoint second.run; done
same first.events runs/*1
[[ $(cat runs/* | grep -ao loss | wc -l) == 4 ]] || fail "events were lost or repeated"

tune=(spool-finetune train --model "$bert" --task classify --train table.csv --text-column name --label-column language --epochs 1)
mkdir mine && cp kept mine/vocab.txt && cp -r "$bert" downloaded
for folder in mine downloaded; do refuses 'is not a model that spool wrote' "${tune[@]}" --out $folder; done
same kept mine/vocab.txt
mkdir notes && cp kept notes/todo.md
for _ in 1 2; do prints saved "${tune[@]}" --out notes; done
same kept notes/todo.md
cp kept notes/added_tokens.json
refuses 'or added to' "${tune[@]}" --out notes
same kept notes/added_tokens.json
prints saved "${tune[@]}" --out downloaded --overwrite
refuses diverged "${tune[@]::${#tune[@]}-2}" --out never --lr 1000 --epochs 100

# A message that cannot be written stops nothing, and goes into no other file.
echo ',One' >>table.csv
"${names[@]}" --out full >/dev/null 2>/dev/full
"${names[@]}" --out closed --log closed.log >/dev/null 2>&-
same full closed
[[ $(wc -l <closed.log) == 2 ]] || fail "the log is: $(cat closed.log)"
status=0
"${names[@]}" --out own 2>/dev/full || status=$?
((status == 1)) || fail "an error with nowhere to go gave $status"

if ! small_runs_only; then
  { echo name,language && seq 4000000 | sed 's/.*/name number &,One/'; } | gzip -1 >large.csv.gz
  (
    ulimit -v 200000
    refuses 'large.csv.gz: out of memory' spool-names train --data large.csv.gz --threads 1
  )
fi
