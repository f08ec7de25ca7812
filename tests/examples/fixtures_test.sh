#!/usr/bin/env bash
# What an earlier release stored still gives what it gave then.
fixtures=$(cd "$(dirname "$0")/../fixtures" && pwd)
# shellcheck source=tests/examples/common.sh
source "$(dirname "$0")/common.sh"

# close_to ALLOWED FILE FILE: the words are the same, and the numbers differ by at most that much.
close_to() {
  words() { tr -cs '[:alnum:].' '\n' <"$1"; }
  paste <(words "$2") <(words "$3") |
    awk -F '\t' -v allowed="$1" '$1 != $2 && !($1 $2 ~ /^[0-9.]+$/ && ($1 - $2) ^ 2 <= allowed ^ 2) { exit 1 }' ||
    fail "$2 is not close to $3: $(cat "$2")"
}

# predicts_as_before MODEL [VERSION]
predicts_as_before() {
  spool-names predict --model "$1" Rossi Tanaka Müller Ivanov Papadopoulos >predicted
  close_to 0.11 predicted "$fixtures/names-${2:-1}.txt" # percentages have one decimal
}

predicts_as_before "$fixtures/names-1.safetensors"
predicts_as_before "$fixtures/names-2.safetensors" 2

gzip -dc "$fixtures/tagger-1.safetensors.gz" >tagger
awk -F '\t' -v OFS='\t' 'NF == 10 { $4 = "_" } 1' "$fixtures/tagger-1.conllu" >untagged
spool-tagger tag --model tagger untagged >tagged
same tagged "$fixtures/tagger-1.conllu"

for mixer in attention lstm mingru; do
  into written spool-lm generate --model "$fixtures/lm-1-$mixer.safetensors" --temperature 0 '' Ya Fuj Ish Na
done
same written "$fixtures/lm-1.txt"

spool-finetune predict --model "$fixtures/tuned-1" a b 'a, b' >predicted
close_to 0.11 predicted "$fixtures/tuned-1.txt"

cp "$fixtures/checkpoint-1.safetensors" run
resume=(spool-names train --embedding 4 --hidden 6 --layers 2 --lr 0.02 --threads 1 --checkpoint run --out model --log log)
refuses '--epochs was 4, and is now 6' "${resume[@]}" # the default of that release
resume+=(--epochs 4)
refuses '--dropout was 0.3, and is now 0.5' "${resume[@]}" --dropout 0.5
refuses '--max-pool was not set, and is now true' "${resume[@]}" --max-pool
prints '^resuming from run after 1 epochs and 11 steps' "${resume[@]}"
close_to 0.0001 log "$fixtures/names-1.log"
predicts_as_before model
# The run keeps its defaults once this version has saved it, too.
prints '^resuming from run after 4 epochs' "${resume[@]}"
predicts_as_before model

cp "$fixtures/checkpoint-2.safetensors" run
prints '^resuming from run after [12] epochs' "${resume[@]}"
close_to 0.0001 log "$fixtures/names-1.log"
predicts_as_before model
