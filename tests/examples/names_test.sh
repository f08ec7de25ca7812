#!/usr/bin/env bash
# shellcheck source=tests/examples/common.sh
source "$(dirname "$0")/common.sh"

small=(--embedding 16 --hidden 24 --threads 2)
train() { spool-names train "${small[@]}" --epochs 2 "$@"; }

# It learns from the built-in sample, where chance is 7%.
prints 'held-out accuracy [5-9][0-9]\.[0-9]%' spool-names train "${small[@]}" --epochs 4 --lr 0.02 --out model
if grep -q $'\r' output; then fail "a progress bar was drawn into a pipe"; fi
prints '^Nakamura +Japanese' spool-names predict --model model Nakamura
prints '^\{"name":"a\\"中","predictions":\[\{"label":"[A-Za-z]+","probability":0\.[0-9]+\}\]\}$' \
  spool-names predict --model model --json --top 1 'a"中'
spool-names predict --model model Müller Rossi >from-arguments
printf '\xEF\xBB\xBF Müller \r\nRossi' | spool-names predict --model model >from-input
same from-arguments from-input

# --precision medium changes the model only where the CPU has bfloat16.
for precision in highest HIGH medium; do
  succeeds spool-names train --embedding 64 --hidden 16 --epochs 1 --precision $precision --out $precision
done
same highest HIGH
if grep -qw avx512_bf16 /proc/cpuinfo; then
  if cmp -s highest medium; then fail "--precision medium rounded nothing"; fi
else
  same highest medium
fi
refuses medium train --precision half

# The same names give the same model, however they were saved.
mkdir clean messy
printf 'Müller\nvon Berg\nWeber\n' >clean/German.txt
printf 'Rossi\nRusso\nFerrari\n' >clean/Italian.txt
printf '\xEF\xBB\xBFWEBER\r\n\r\n von\xC2\xA0 Berg \r\nMu\xCC\x88ller\r\nweber' >messy/German.TXT
cp clean/Italian.txt messy/
printf '\xFF' | tee messy/._German.txt messy/README.txt >messy/notes.doc
for cell in lstm gru rnn; do
  prints '^6 distinct names in 2 languages' train --data clean --cell $cell --layers 2 --no-bidirectional --out first
  prints saved train --data messy --cell $cell --layers 2 --no-bidirectional --out second
  same first second
  prints German spool-names predict --model first Weber
done
prints saved train --data clean --cell rnn --layers 2 --no-bidirectional --seed 1 --out second
if cmp -s first second; then fail "the seed made no difference"; fi

printf 'name,language\nMüller,German\nvon Berg,German\nWeber,German\nRossi,Italian\nRusso,Italian\nFerrari,Italian\n' >clean.csv
printf '\xEF\xBB\xBFMy names\r\n\r\nId; Origin ;SURNAME\r\n1;Italian;"Rossi"\r\n;;\r\n2;italian;Russo\r\n3;Italian;Ferrari\r\n' >messy.csv
printf '4;German;Weber\r\n"5;a";German; Mu\xCC\x88ller\r\n6;German;von Berg' >>messy.csv
prints saved train --data clean --out first
prints saved train --data clean.csv --out second
same first second
prints saved train --data messy.csv --name-column surname --label-column origin --out second
same first second

{ tail -n +2 clean.csv && echo ' ,German'; } | gzip >bare.csv.gz
refuses 'use --no-header' train --data bare.csv.gz --out never
prints 'skipped 1 of 7 rows, whose name is blank' train --data bare.csv.gz --no-header --out second
same first second
cp -r clean packed && gzip packed/German.txt
prints saved train --data packed --out second
same first second
printf 'Irish\t"Red Ryan\nGerman\tWeber\n' >quotes.tsv
by_number=(--data quotes.tsv --no-header --name-column 2 --label-column 1)
refuses 'use --no-quotes' train "${by_number[@]}" --out never
prints '^2 distinct names' train "${by_number[@]}" --no-quotes --out second

# Each language's held-out share is rounded up, but leaves it a name to train on.
prints ': 4 to train on, 2 held out' train --data clean --out second
prints ': 2 to train on, 4 held out' train --data clean --held-out 0.99 --out second
prints ': 6 to train on, 0 held out' train --data clean --held-out 0 --out second --log log --report page.html
grep -q '"accuracy":null' log || fail "the log is: $(cat log)"
mkdir skewed
seq 100 >skewed/Common.txt
printf '%s\n' a b c d >skewed/Rare.txt
prints ': 96 to train on, 8 held out' train --data skewed --held-out 0.07 --no-max-pool --out second
prints Common spool-names predict --model second 7

# With 25 times fewer names, --balance 0.5 multiplies a language's odds by 5.
rare_odds() {
  prints saved train --data skewed --held-out 0 --balance "$1" --out second
  spool-names predict --model second --json a | sed -E 's/.*"Rare","probability":([^}]+).*/\1/' | awk '{ print $1 / (1 - $1) }'
}
ratio=$(awk "BEGIN { printf \"%.3f\", $(rare_odds 0.5) / $(rare_odds 0) }")
[[ $ratio == 5.000 ]] || fail "the odds grew $ratio times"

# Labels stay text in the report, and the log has a line for each epoch.
sed 's|German|<script>\&|' clean.csv >odd.csv
prints saved train --data odd.csv --out second --report page.html --log log
grep -Fq '&#60;script&#62;&#38;' page.html || fail "the label is not in the report"
if grep -q '<script' page.html; then fail "the label became markup"; fi
[[ $(grep -Ec '^\{"epoch":[12],"loss":[0-9.e-]+,"accuracy":[0-9.]+,"macro_f1":[0-9.]+\}$' log) == 2 ]] || fail "the log is: $(cat log)"

# Bad input.
refuses 'the likeliest line has "id", "origin", "surname"' train --data messy.csv --out never
refuses 'given twice' train --data clean.csv --log ./clean.csv --out never
echo 'Smith,' >>clean.csv
refuses 'clean.csv:8: the row'\''s language is empty' train --data clean.csv --out never
refuses 'no-such-folder' train --data no-such-folder --out never
refuses 'cannot write nowhere/model' train --out nowhere/model
refuses 'whole number from 1' spool-names train --epochs 0
refuses 'from 0 to 0.99' train --held-out 1
refuses 'from 0 to 1' train --balance -1
refuses 'got "nan"' train --lr nan
printf 'Garcia\nMu\xF1oz\n' >messy/Spanish.txt
refuses 'Spanish.txt:2: this is not UTF-8 text; save it as UTF-8' train --data messy --out never
: >messy/Spanish.txt
prints 'Spanish.txt, which has no names' train --data messy --out second
[[ ! -e never ]] || fail "a failed run left a file"
refuses 'limit of 10000 characters' spool-names predict --model model "$(printf 'a%.0s' {1..10001})"
{ printf a && printf '\xCC\x81%.0s' {1..50000} && printf '\xCC\x96%.0s' {1..50000}; } >accents
refuses 'limit of 10000 characters' spool-names predict --model model <accents

# Each argument is one name.
spool-names predict --model model '[Smith,Jones]' '[]' --top 1 train -- -x >listed
same <(cut -d ' ' -f 1 listed) <(printf '%s\n' '[Smith,Jones]' '[]' train -x)

# No failure to read or write passes in silence.
closed() { "$@" >&-; }
refuses 'cannot read standard input: Is a directory' spool-names predict --model model <clean
refuses 'cannot write the output: No space' into /dev/full spool-names predict --model model < <(yes Rossi)
refuses 'cannot write the output' into /dev/full spool-names --help
refuses 'cannot write /dev/full: No space' train --data clean --log /dev/full --out never
refuses 'standard output is closed' closed train --data clean --log log --out never

# No output may replace the data, or become data.
for option in --log --out --report --checkpoint; do
  refuses 'would be read as a language' train --data clean "$option" clean/log.txt
done
ln -s clean/log.txt soft
ln clean/Italian.txt hard
refuses 'would be read as a language' train --data clean/ --log soft
refuses 'given twice' train --data clean --log hard
refuses 'both the input and the output' into hard spool-names predict --model model <clean/Italian.txt
same clean/Italian.txt messy/Italian.txt
prints 'in 2 languages' train --data clean --log clean/log.jsonl --out clean/model

head -c 2000 model >damaged
refuses 'damaged' spool-names predict --model damaged Rossi
LC_ALL=C sed 's/"hidden_size":"24"/"hidden_size":"25"/' model >damaged
refuses 'damaged' spool-names predict --model damaged Rossi
LC_ALL=C sed 's/"format_version":"2"/"format_version":"9"/' model >newer
refuses 'format version 9' spool-names predict --model newer Rossi
refuses 'No such file' spool-names predict --model missing Rossi
