#!/usr/bin/env bash
# usage: release_test.sh BUILD; builds the first release's programs, unchanged, against that build.
root=$(cd "$(dirname "$0")/../.." && pwd)
build=$(cd "$1" && pwd)
# shellcheck source=tests/examples/common.sh
source "$root/tests/examples/common.sh"

tar -xzf "$root/tests/fixtures/examples-1.tar.gz"
succeeds cmake --install "$build" --prefix "$PWD/prefix"
succeeds cmake -S "$root/tests/install/release" -B old -G Ninja \
  -DCMAKE_PREFIX_PATH="$PWD/prefix" -DEXAMPLES="$PWD/examples"
succeeds cmake --build old -j "$(getconf _NPROCESSORS_ONLN)"

prints 'dy/dx = 14, dy/dw = 4' old/bin/spool-tour
prints 'exact matches on 2 unseen' old/bin/spool-seq2seq --train 40 --test 2 --epochs 1
prints saved old/bin/spool-tagger train --train examples/tagger/sample/train.conllu --epochs 1 --crf --out tagger
OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 prints saved old/bin/spool-names-mpi --epochs 1 --out names
prints saved old/bin/spool-names train --out names --checkpoint run
for program in old/bin/spool-names prefix/bin/spool-names; do
  prints '^Nakamura +Japanese' "$program" predict --model names Nakamura
done
echo "release: its programs build and run"
