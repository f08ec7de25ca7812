#!/usr/bin/env bash
root=$(cd "$(dirname "$0")/../.." && pwd)
# shellcheck source=tests/examples/common.sh
source "$(dirname "$0")/common.sh"
llama=$root/tests/reference/tiny-llama

# The spaces at a field's ends count, in a table as in JSON Lines. "ż" takes two tokens.
printf '{"prompt": "a:", "completion": " ż"}\n{"prompt": "b ", "completion": "c"}\n' >rows.jsonl
printf 'Prompt,Completion\r\na:, ż\r\n  \r\n"b ",c\r\n' >rows.csv
tune=(spool-finetune train --model "$llama" --task complete --lora 4 --lr 0.02 --epochs 150 --threads 1)
prints 'perplexity [0-9]\.' "${tune[@]}" --train rows.jsonl --test rows.csv --out tuned
succeeds "${tune[@]}" --train rows.csv --out again --checkpoint run
same tuned/model.safetensors again/model.safetensors
prints '^\{"prompt":"a:","text":"a: ż","truncated":false\}$' spool-finetune generate --model tuned --json a:
prints '^a: ż$' spool-finetune generate --model tuned --weights int8 a:
prints '^b c$' spool-finetune generate --model tuned --max-new-tokens 1 'b '
prints '"truncated":true' spool-finetune generate --model "$llama" --json --temperature 1 --max-new-tokens 3 ''

# A run that is killed goes on to the same weights.
long=("${tune[@]}" --train rows.csv --out resumed --checkpoint stopped --checkpoint-seconds 0)
"${long[@]}" >/dev/null &
until [[ -e stopped ]]; do sleep 0.01; done
kill -KILL $! 2>/dev/null || true
wait $! 2>/dev/null || true
succeeds "${long[@]}"
same tuned/model.safetensors resumed/model.safetensors
refuses '--weights' "${long[@]}" --weights int8

printf 'text, label, prompt\na:, " ż", x\n"b ", c, y\n' >spaced.csv
printf 'text,label\na:,ż\nb,c\n' >plain.csv
for table in spaced plain; do
  succeeds "${tune[@]}" --train $table.csv --text-column text --label-column label --out $table
done
same spaced/model.safetensors plain/model.safetensors
cp -r "$llama" own
refuses 'model-00001' spool-finetune train --model own --task complete --train rows.csv --out no --overwrite \
  --log own/model-00001-of-00002.safetensors

refuses 'positions' spool-finetune generate --model "$llama" "$(printf 'x %.0s' {1..70})"
refuses '"bert"' spool-finetune generate --model "$root/tests/reference/tiny-bert" a
refuses 'only for --task complete' spool-finetune train --model "$llama" --task tag --train rows.csv --lora 2 --out no
prints 'B-X' spool-finetune predict --model "$root/tests/reference/tiny-bert" --weights int8 a
