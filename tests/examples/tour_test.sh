#!/usr/bin/env bash
# shellcheck source=tests/examples/common.sh
source "$(dirname "$0")/common.sh"

# Five names of 21 letters fill 30 places, and each costs 4 × 16 × (8 + 16) multiply-adds.
prints 'padded +30 +46080' spool-tour --dot tape.dot --trace trace.json
prints 'packed +21 +32256' spool-tour
prints 'dy/dx = 14, dy/dw = 4' spool-tour
prints "x's grad is 14, and w's is 4" spool-tour
mv output tour.txt
prints '^%2 +sub +-4 +-4, 4$' cat tour.txt
prints 'dy/dv = \[-4, 4\]' cat tour.txt
prints 'works on 5 \+ 5 \+ 5 \+ 3 \+ 2 \+ 1 rows' cat tour.txt
prints '^saving +30% +[1-9][0-9]%$' cat tour.txt
# With a name of 17 letters, 32 letters fill 85 places.
prints '^saving +62% +[1-9][0-9]%$' cat tour.txt
# The output that the tour explains is the one that its tape reads.
explained=$(sed -n 's/.*This loss reads only \(%[0-9]*\.1\).*/\1/p' tour.txt)
prints "^${explained%.1} = lstm" cat tour.txt
prints "\\(${explained}\\[1, 5, 16\\]" cat tour.txt
prints 'lstm' cat tape.dot
prints '"lstm backward"' cat trace.json
prints "y' = 14" spool-tour --html tour.html
prints '"batchSizes":\[5,5,5,3,2,1\]' cat tour.html
refuses 'given twice' spool-tour --html both --dot both
for option in --dot --trace --html; do
  refuses 'cannot write' into printed spool-tour "$option" nowhere/file
done
[[ ! -s printed ]] || fail "a bad path was refused only after the tour began"
refuses 'given twice' spool-tour --dot both --trace ./both
