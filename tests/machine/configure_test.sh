#!/usr/bin/env bash
# usage: configure_test.sh SOURCE; what CMake says when a library is missing or is the wrong one.
# shellcheck source=tests/examples/common.sh
source "$(dirname "$0")/../examples/common.sh"
root=$1

prints 'tests are left out' cmake -S "$root" -B plain -G Ninja -DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON \
  -DCMAKE_DISABLE_FIND_PACKAGE_doctest=ON -DCMAKE_DISABLE_FIND_PACKAGE_CLI11=ON
grep -q 'examples are left out' output || fail "nothing was said of the examples"
grep -q spool_autograd plain/build.ninja || fail "the libraries were left out too"

mkdir -p prefix/lib/cmake/fmt user
echo 'add_library(fmt::fmt INTERFACE IMPORTED)' >prefix/lib/cmake/fmt/fmt-config.cmake
echo 'set(PACKAGE_VERSION 99.1.0)' >prefix/lib/cmake/fmt/fmt-config-version.cmake
cp "$root/cmake/fmt.cmake" plain/spool-config.cmake prefix/lib/cmake
cat >user/CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.22)
project(user CXX)
find_package(spool REQUIRED)
END
refuses 'this project has fmt 99' cmake -S user -B built -G Ninja -DCMAKE_PREFIX_PATH="$PWD/prefix" \
  -Dspool_DIR="$PWD/prefix/lib/cmake"
