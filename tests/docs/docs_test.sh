#!/usr/bin/env bash
# usage: docs_test.sh BIN PROGRAM...; runs the manual's C++, and checks its output and links.
here=$(cd "$(dirname "$0")" && pwd)
pages=("$here"/../../README.md "$here"/../../CHANGELOG.md "$here"/../../docs/*.md)
# shellcheck source=tests/examples/common.sh
source "$here/../examples/common.sh"

for program in "${@:2}"; do "$program" || fail "$program exited with $?"; done >printed

awk -v part=printed -v out=shown -f "$here/extract.awk" "${pages[@]}"
[[ -s shown ]] || fail "the manual shows no output"
under() { awk -v heading="$1" '/^== / { inside = $0 == heading; next } inside' "$2"; }
while read -r heading; do
  diff <(under "$heading" shown) <(under "$heading" printed) || fail "$heading prints (>) other than it shows (<)"
done < <(grep '^== ' shown)

# shellcheck disable=SC2016 # The backticks are Markdown's.
diff <(sed -n '/^```c++$/,/^```$/{/^```/!p}' "$here/../../docs/tape.md") \
  <(sed -n '/^using Numbers/,$p' "$here/../../examples/tour/scalar_engine.hpp" | head -n -2) ||
  fail "tape.md shows (<) another scalar engine than the tour has (>)"

anchors() { sed -n 's/^#\+ //p' "$1" | tr 'A-Z ' 'a-z-' | tr -cd 'a-z0-9_\n-'; }
for page in "${pages[@]}"; do
  while IFS='#' read -r link anchor; do
    target=$(dirname "$page")/${link:-${page##*/}}
    [[ -e $target ]] || fail "$page links to $link, which is not there"
    [[ -z $anchor ]] || grep -qx -- "$anchor" <(anchors "$target") || fail "$page links to $link#$anchor, which is no heading"
  done < <(grep -oP '[\w`]\]\(\K[\w.-]*[./#][\w./#-]+(?=\))' "$page")
done
