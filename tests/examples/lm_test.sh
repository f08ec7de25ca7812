#!/usr/bin/env bash
# shellcheck source=tests/examples/common.sh
source "$(dirname "$0")/common.sh"

# Each line's end follows from its start, so a model must carry its state to finish one.
for _ in {1..8}; do printf '%s\n' 'a--A' $'b--B \r' '' 'é"--É'; done >lines
train=(spool-lm train --text lines --width 16 --layers 1 --batch-size 8 --lr 0.02 --dropout 0 --threads 1)
generate=(spool-lm generate --model model)
printf '%s\n' 'b--B' 'é"--É' 'a--A' >expected
for mixer in attention lstm mingru; do
  prints '^24 lines to train on, 0 held out' "${train[@]}" --mixer $mixer --held-out 0 --epochs 25 --out model
  for search in --temperature=0 --top-k=1 --top-p=0.01 --beams=3; do
    "${generate[@]}" $search b- é a-- >written
    same written expected
    if small_runs_only; then break; fi
  done
done

prints '^\{"prompt":"é\\"","text":"é\\"--É","truncated":false\}$' "${generate[@]}" --beams 2 --json 'é"'
prints '^a-$' "${generate[@]}" --temperature 0 --max-length 1 a
prints 'passes over "z"' "${generate[@]}" za
"${generate[@]}" --beams 5 --count 3 | sort >written
same written <(sort expected)
"${generate[@]}" --count 70 --seed 1 >drawn
[[ $(wc -l <drawn) == 70 && $(sort -u drawn | grep -cxFf expected) == 3 ]] || fail "it drew: $(cat drawn)"
same drawn <("${generate[@]}" --count 70 --seed 1)

prints '"truncated":true' "${generate[@]}" --beams 2 --json --max-length 1 'é"'

# A line is held out with all its copies. Without learning, perplexity is near the 9 choices.
long=(spool-lm train --text lines --width 16 --epochs 2 --lr 0 --out model --checkpoint run --log log --report report)
prints '^16 lines to train on, 8 held out' "${long[@]}"
grep -Eq '^held-out perplexity ([6-9]|1[0-4])\.' output || fail "it printed: $(cat output)"
grep -Eq '^\{"epoch":2,"loss":[0-9.]+,"perplexity":[0-9.]+\}$' log || fail "its log is: $(cat log)"
grep -q 'Held-out perplexity' report || fail "the report has no perplexity"
mv log first.log
prints '^resuming from run after 2 epochs' "${long[@]}"
same log first.log
small_runs_only && exit

refuses '--mixer was attention, and is now lstm' "${long[@]}" --mixer lstm
refuses 'multiple of 8' spool-lm train --text lines --width 12
refuses 'given twice' spool-lm train --text lines --out lines
printf ' \n\n' >blank
refuses 'no text' spool-lm train --text blank
printf 'a\n\xe9\n' >latin1
refuses 'latin1:2: this is not UTF-8' spool-lm train --text latin1
printf '%010001d\n' 0 >endless
refuses 'endless:1: the line is longer' spool-lm train --text endless
refuses 'not a spool-lm model' spool-lm generate --model run
refuses 'prompt 2: this is not UTF-8' "${generate[@]}" a $'\xe9'
refuses 'line break' "${generate[@]}" $'a\nb'
refuses 'leave out' "${generate[@]}" --beams 2 --top-k 3
refuses 'as many --beams' "${generate[@]}" --beams 2 --count 3
refuses '--top-p' "${generate[@]}" --top-p 0

# Pieces are learnt from the text, and stored in the model.
for _ in {1..30}; do echo 'żółta łódź płynie'; done >boats.txt
prints 'distinct pieces' spool-lm train --text boats.txt --pieces 270 --held-out 0 --epochs 30 --width 16 --lr 0.02 --out pieces
prints '^żółta łódź płynie$' spool-lm generate --model pieces --temperature 0
succeeds spool-lm generate --model pieces 'a prompt with new letters: 中'
