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
printf '\xEF\xBB\xBF Müller \r\n\r\nRossi' | spool-names predict --model model >from-input
same from-arguments from-input

# The same names give the same model, however they were saved.
mkdir clean messy
printf 'Müller\nvon Berg\nWeber\n' >clean/German.txt
printf 'Rossi\nRusso\nFerrari\n' >clean/Italian.txt
printf '\xEF\xBB\xBFWEBER\r\n\r\n von\xC2\xA0 Berg \r\nMu\xCC\x88ller\r\nweber' >messy/German.TXT
cp clean/Italian.txt messy/
printf '\xFF' | tee messy/._German.txt >messy/notes.doc
for cell in lstm gru rnn; do
  prints '^6 distinct names in 2 languages' train --data clean --cell $cell --layers 2 --no-bidirectional --out first
  prints saved train --data messy --cell $cell --layers 2 --no-bidirectional --out second
  same first second
  prints German spool-names predict --model first Weber
done
prints saved train --data clean --cell rnn --layers 2 --no-bidirectional --seed 1 --out second
if cmp -s first second; then fail "the seed made no difference"; fi

# Bad input.
refuses 'no-such-folder' train --data no-such-folder --out never
refuses 'cannot write nowhere/model' train --out nowhere/model
refuses 'whole number from 1' spool-names train --epochs 0
refuses 'got "nan"' train --lr nan
printf 'Garcia\nMu\xF1oz\n' >messy/Spanish.txt
refuses 'Spanish.txt:2: this is not UTF-8 text; save it as UTF-8' train --data messy --out never
: >messy/Spanish.txt
refuses 'has no names' train --data messy --out never
[[ ! -e never ]] || fail "a failed run left a file"
refuses 'limit of 10000 characters' spool-names predict --model model "$(printf 'a%.0s' {1..10001})"

head -c 2000 model >damaged
refuses 'damaged' spool-names predict --model damaged Rossi
LC_ALL=C sed 's/"hidden_size":"24"/"hidden_size":"25"/' model >damaged
refuses 'damaged' spool-names predict --model damaged Rossi
LC_ALL=C sed 's/"format_version":"1"/"format_version":"9"/' model >newer
refuses 'format version 9' spool-names predict --model newer Rossi
refuses 'No such file' spool-names predict --model missing Rossi
