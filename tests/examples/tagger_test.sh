#!/usr/bin/env bash
sample=$(cd "$(dirname "$0")/../../examples/tagger/sample" && pwd)
# shellcheck source=tests/examples/common.sh
source "$(dirname "$0")/common.sh"

head -n 40 "$sample/train.conllu" >few
for design in '--encoder lstm --crf' '--encoder transformer'; do
  read -ra flags <<<"$design"
  prints saved spool-tagger train --train few "${flags[@]}" --epochs 1 --out model
  spool-tagger tag --model model "$sample/untagged.conllu" >tagged
  same <(cut -f 1-3,5- tagged) <(cut -f 1-3,5- "$sample/untagged.conllu")
  [[ $(grep -cP '^\d+\t[^\t]+\t_\t[A-Z]+\t' tagged) == $(grep -cP '^\d+\t' tagged) ]] || fail "a word has no tag"

  small_runs_only && continue
  prints 'test accuracy (7[5-9]|[89][0-9])\.' spool-tagger train --train "$sample/train.conllu" \
    --test "$sample/test.conllu" --batch-size 8 "${flags[@]}" --out learned
done

# However a file was saved, it comes back that way, with the same tags.
messy() { printf '\xEF\xBB\xBF\r\n' && sed 's/$/\r/; s/^\r$/\r\n \r/' "$1" | head -c -5; }
messy "$sample/untagged.conllu" | spool-tagger tag --model model >from-input
same from-input <(messy tagged)

plus() { echo '# global.columns = ID FORM UPOS' && cut -f 1,2,4 "$1"; }
same <(plus "$sample/untagged.conllu" | spool-tagger tag --model model) <(plus tagged)

refuses 'cannot read standard input' spool-tagger tag --model model <.
refuses 'cannot write the output' into /dev/full spool-tagger tag --model model tagged
refuses 'both the input and the output' into tagged spool-tagger tag --model model tagged

# Long words are read a few at a time: these took 1.3 GB at once.
if ! small_runs_only; then
  word=$(printf 'ab%.0s' {1..5000})
  for id in {1..40}; do printf '%s\t%s\t_\t_\t_\t_\t_\t_\t_\t_\n' "$id" "$word"; done >long
  (
    ulimit -d 800000
    OMP_NUM_THREADS=1 prints '^40\s' spool-tagger tag --model model long
  )
fi

# Column files, with spans.
for _ in {1..8}; do printf -- '-DOCSTART- -X- O\n\nAda N B-PER\nKing N I-PER\nsaw V O\n# S O\nRome N B-LOC\n\n'; done >spans
gzip -k spans
prints 'span F1 1.000 .* on 16 spans' spool-tagger train --train spans.gz --test spans --epochs 6 --batch-size 4 --out ner
same spans <(sed 's/[BI]-[A-Z]*$/O/' spans | gzip | spool-tagger tag --model ner)
prints '^Rome\sB-LOC$' spool-tagger tag --model ner <(cut -d ' ' -f 1 spans)
refuses ':1: "Rome" is not one of' spool-tagger tag --model ner <(echo 'Ada saw Rome')
prints '^Rome B-LOC$' spool-tagger tag --model ner <(sed 's/[^ ]\+$/_/' spans | cut -d ' ' -f 1,3)
same spans <(sed 's/[BI]-[A-Z]*$/?/; /DOCSTART/!s/O$/?/' spans | spool-tagger tag --model ner --format columns)
refuses ':3: the word has no tag' spool-tagger train --train <(cut -d ' ' -f 1 spans) --out never

printf '1\tOne\t_\t_\t_\t_\t_\t_\t_\t_\n' >untagged
refuses 'untagged:1: the word has no UPOS tag' spool-tagger train --train untagged --out never
refuses 'has no sentences' spool-tagger train --train /dev/null --out never
[[ ! -e never ]] || fail "a failed run left a file"
refuses 'expected 10 fields' spool-tagger tag --model model --format conllu <(echo 'plain text')
refuses 'damaged' spool-tagger tag --model few untagged
