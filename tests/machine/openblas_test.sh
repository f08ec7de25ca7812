#!/usr/bin/env bash
# usage: openblas_test.sh PROGRAMS MOCK_FOLDER; OpenBLAS is used only where it is safe and fast.
# shellcheck source=tests/examples/common.sh
source "$(dirname "$0")/../examples/common.sh"
mock=$2

# products BUILD: 0 is the serial build, 1 the pthread build and 2 the OpenMP build.
products() {
  MOCK_PARALLEL=$1 LD_LIBRARY_PATH=$mock OMP_NUM_THREADS=2 \
    spool-tests '--test-case=products agree with a triple loop*'
}

prints 'mock: multiplied' products 1
grep -q 'mock: set to 1 threads' output || fail "the pthread build kept its threads"
for build in 0 2; do
  prints 'test cases: +1 \| +1 passed' products "$build"
  grep -q 'mock: loaded' output || fail "the mock was not found"
  if grep 'mock: set' output; then fail "build $build had its thread count changed"; fi
done

# with_core NAME: a large product on the CPU's widest vectors, when OpenBLAS has picked those kernels.
with_core() {
  MOCK_CORE=$1 MOCK_PARALLEL=1 LD_LIBRARY_PATH=$mock spool-tests '--test-case=threads do not change a result'
}
prints 'mock: multiplied' with_core COOPERLAKE
if grep -qw avx2 /proc/cpuinfo; then prints 'test cases: +1 \| +1 passed' with_core Prescott; fi
if grep -qw avx512vl /proc/cpuinfo; then prints 'test cases: +1 \| +1 passed' with_core Zen; fi

# crowded BUFFERS: more of a user's threads than OpenBLAS can serve at once.
crowded() {
  MOCK_BUFFERS=$1 MOCK_PARALLEL=1 LD_LIBRARY_PATH=$mock spool-tests '--test-case=300 threads are in*'
}
prints 'mock: out of buffers' crowded 0
prints 'test cases: +1 \| +1 passed' crowded 50

small_runs_only && exit 0 # the sanitizers map terabytes
for limit in -v -d; do
  (
    ulimit "$limit" 400000
    prints 'test cases: +1 \| +1 passed' products 1
    if grep mock: output; then fail "OpenBLAS was loaded under ulimit $limit"; fi
  )
done

if command -v spool-names >/dev/null; then # the examples are optional
  ulimit -v 400000
  prints saved spool-names train --epochs 1 --threads 16 --out model
fi
