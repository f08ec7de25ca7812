#!/usr/bin/env bash
root=$(cd "$(dirname "$0")/../.." && pwd)
# shellcheck source=tests/examples/common.sh
source "$(dirname "$0")/common.sh"
bert=$root/tests/reference/tiny-bert
tagger=$root/tests/reference/tiny-distilbert

printf 'text,label\na,first\nb,second\n"a, a",first\n%s,second\n' "$(printf 'b %.0s' {1..30})" >table.csv
classify=(spool-finetune train --model "$bert" --task classify --train table.csv --test table.csv --lr 0.02)
prints 'test accuracy 100.0%' "${classify[@]}" --epochs 60 --out tuned
grep -q '^new: classifier.bias, classifier.weight$' output || fail "no new head in: $(cat output)"
grep -q "^cut 2 of 8 texts to the model's 24 positions" output || fail "no count in: $(cat output)"
prints '^\{"text":"b \\"","predictions":\[\{"label":"[a-z]+","probability":0\.' spool-finetune predict --model tuned --json 'b "'
prints '^a +first' spool-finetune predict --model tuned a
prints 'B-X' spool-finetune predict --model "$bert" a

# A save that fails leaves the old folder as it was.
cp -r tuned before
refuses 'File too large' bash -c 'ulimit -f 6; "$@"' - "${classify[@]}" --epochs 1 --out tuned
diff -r before tuned || fail "the folder changed"

# The sentence is longer than the model's positions, and one word has no pieces.
{ printf 'ab B-X\nc I-X\n. O\n%.0s' {1..20} && printf '\xe2\x80\x8b O\n\n'; } >words.txt
prints 'span F1' spool-finetune train --model "$tagger" --task tag --train words.txt --test words.txt --out tags \
  --epochs 60 --lr 0.03 --checkpoint run
! grep -q '^new:' output || fail "the folder's own head was not kept"
into tagged.txt spool-finetune tag --model tags words.txt
same words.txt tagged.txt

# Entities are in bytes, and a text that is longer than the model's positions loses none.
prints '"entities":\[\{"start":3,"end":7,"label":"X","probability":[01]\.' spool-finetune entities --model tags --json $'\xe2\x80\x8bab c.'
into found spool-finetune entities --model tags "$(printf 'ab c . %.0s' {1..40})"
(($(grep -o 'ab c (X' found | wc -l) == 40)) || fail "it found: $(cat found)"
prints '^\{"text":"a b","ids":\[2,5,6,3\]\}$' spool-finetune tokenize --model "$bert" 'a b'
refuses 'weights' spool-finetune tokenize --model "$bert" --weights int8 a
prints '"embedding":\[([^,]+,){7}[^,]+\],"truncated":false' spool-finetune embed --model "$bert" --json a
prints saved spool-finetune train --model "$root/tests/reference/tiny-roberta" --task tag --train words.txt --out roberta --epochs 1
succeeds spool-finetune entities --model roberta 'ab  c.'

refuses 'no head to tag with' spool-finetune tag --model tuned words.txt
refuses 'not a folder' spool-finetune predict --model missing a
refuses '--out is required' "${classify[@]}"
refuses 'model.safetensors' spool-finetune train --model tuned --task classify --train table.csv --out tuned
refuses 'config.json' "${classify[@]}" --out other --report other/config.json
refuses 'cannot make the folder' "${classify[@]}" --out words.txt

prints saved "${classify[@]}" --epochs 1 --out kept --checkpoint kept.run
sed -i 's/second/third/' table.csv
refuses 'digest' "${classify[@]}" --epochs 1 --out kept --checkpoint kept.run
