#!/usr/bin/env bash
# A set that looks misread is refused, with a way to go on, and users' text stays text.
reference=$(cd "$(dirname "$0")/../reference" && pwd)
# shellcheck source=tests/examples/common.sh
source "$(dirname "$0")/common.sh"

names=(spool-names train --embedding 4 --hidden 4 --epochs 1 --name-column text --label-column label --out model --data)
tune=(spool-finetune train --model "$reference/tiny-bert" --task classify --epochs 1 --out tuned --train)
tagger=(spool-tagger train --epochs 1 --out tagger --train)

# table LABEL...: a row for each, with texts that all differ.
table() {
  echo text,label
  local label i=0
  for label in "$@"; do echo "a b $((++i)),\"$label\""; done
}
# suspicious WORDS LABEL...: both classifiers refuse these labels, unless told to trust them.
suspicious() {
  table "${@:2}" >odd.csv
  refuses "$1" "${names[@]}" odd.csv
  refuses "$1" "${tune[@]}" odd.csv
  grep -q -- --trust-labels output || fail "it named no way to go on: $(cat output)"
  prints saved "${names[@]}" odd.csv --trust-labels
}
suspicious 'look like lists' 0 1 2 0,2
suspicious 'look like lists' joy anger 'joy; anger'
suspicious 'look like lists' joy,anger sad fear,sad
suspicious 'look like lists' 0 1 2 '0 2'
suspicious 'nearly the same' 天气 天气。 体育
suspicious 'nearly the same' 1.1 1.1 1.10 2.0
suspicious 'look like scores' 3.25 1.5 4.75 0.2 2.8 5 3.1
suspicious 'look like scores or ids' id{1..20}
suspicious 'nearly the same' US us fr
suspicious 'nearly the same' 1 1.0 2
suspicious 'nearly the same' weather WEATHER weather. sport
prints 'in 2 languages' "${names[@]}" odd.csv --merge-labels
prints 'with 2 labels' "${tune[@]}" odd.csv --merge-labels
table weather weather Weather. sport >slip.csv
prints 'with 2 labels' "${tune[@]}" slip.csv
table C C++ 'C#' -1 1 'Korea, South' 0.5 >right.csv
prints 'in 7 languages' "${names[@]}" right.csv

for i in {1..40}; do printf '%s\twin prize %s\n' "$( ((i % 2)) && echo junk || echo mail)" "$i"; done >swapped.tsv
refuses 'columns look swapped' "${tune[@]}" swapped.tsv --no-header
prints 'with 2 labels' "${tune[@]}" swapped.tsv --no-header --text-column 2 --label-column 1
printf 'O\t%s\n' a b c d e >backwards
refuses 'columns look swapped' "${tagger[@]}" backwards
printf 'Ola\tB-PER\tO\nleft\tO\tO\n' >nested
refuses 'choose another with --tag-column' "${tagger[@]}" nested
prints 'with 2 tags' "${tagger[@]}" nested --tag-column 2

for above in '# id 5a3f' '# newdoc' '#id=1' $'#\thttp://example.org' $'word\ttag'; do
  printf '%s\nOla B-PER\nleft O\n\n' "$above" "$above" >headed
  prints 'with 2 tags' "${tagger[@]}" headed
done
printf '1990\tB-DATE\n1991\tB-DATE\n\nBo\tO\n' >years
prints 'with 2 tags' "${tagger[@]}" years
printf 'Ola O\n\n# B-group\nleft O\n' >hashed
prints 'with 2 tags' "${tagger[@]}" hashed
printf 'text\tlabel\tnote\n"a\tx\tn\nb\ty\nc"\tx\tn\nd\ty\tn\n' >quotes.tsv
refuses 'from one full row to another' "${names[@]}" quotes.tsv

table 0 1 0 1 >train.csv
for other in -1 1.0; do
  table 0 "$other" 0 "$other" >test.csv
  refuses "that training lacks: \"$other\"" "${tune[@]}" train.csv --test test.csv
done
prints 'on 4 texts' "${tune[@]}" train.csv --test test.csv --trust-labels
table 0 1 0 1 0 1 7 >test.csv
prints 'on 7 texts' "${tune[@]}" train.csv --test test.csv

table {0..10} >numbers.csv
succeeds "${tune[@]}" numbers.csv
grep -q '"10": "10"' tuned/config.json || fail "the labels are: $(cat tuned/config.json)"
succeeds "${names[@]}" numbers.csv
grep -aFq '\"9\",\"10\"]' model || fail "the labels are not in order"

sed 1s/label/category/ train.csv >category.csv
refuses 'To use another column for "label", give --label-column' "${tune[@]}" category.csv
printf '{"text": "a b %s", "label": %s}\n' 1 0 2 1 3 0 4 1 >train.jsonl
succeeds "${names[@]}" train.csv
cp model from-csv
succeeds "${names[@]}" train.jsonl
same model from-csv

mkdir classes
echo Rossi >classes/Italian.txt
echo Smith >classes/English.txt
echo Dupont | tee classes/French >classes/German.csv
refuses 'French, German.csv' "${names[@]}" classes

# Each line gets a line, and a text that gives the model nothing gets no guess.
printf 'a\n\nb\n' >texts
[[ $(spool-names predict --model model <texts | sed -n '2p; $=' | xargs) == 3 ]] || fail "spool-names lost a line"
[[ $(spool-finetune predict --model tuned --json <texts | wc -l) == 3 ]] || fail "spool-finetune lost a line"
prints '^Иван Иванов +no guess: the model knows none of these letters$' spool-names predict --model model 'Иван Иванов'
prints '"predictions":\[\],"note"' spool-finetune predict --model tuned --json 𐌰
prints 'a.u009bb' spool-names predict --model model --json $'a\xc2\x9bb'
prints '"truncated":false' spool-finetune predict --model tuned --json a
prints '"truncated":true' spool-finetune predict --model tuned --json "$(printf 'a %.0s' {1..30})"
prints '^#fun	(O|B-PER)$' spool-tagger tag --model tagger <(printf '#love\n#fun\n')
printf '1\tOla\t_\tPROPN\t_\t_\t_\t_\t_\t_\n' >treebank
refuses '"PROPN" is not one of' spool-tagger tag --model tagger treebank
prints 'PROPN' spool-tagger tag --model tagger treebank --tag-column 10

printf 'text,label\na,"red\033[31m\nforged"\nb,plain\n' >escapes.csv
printf 'text,"la\033bel\nforged"\n' >header.csv
{
  "${names[@]}" escapes.csv && spool-names predict --model model $'a\033\nforged'
  "${names[@]}" header.csv || true
  spool-names $'\033' || true
} >terminal 2>&1
grep -Fq 'red\x1b[31m' terminal || fail "the label is not shown: $(cat terminal)"
if grep -Eq $'\033|^forged' terminal; then fail "text reached the terminal raw: $(cat -v terminal)"; fi
