#!/usr/bin/env bash
# usage: install_test.sh STATIC_BUILD SHARED_BUILD; uses spool from outside, in each supported way.
root=$(cd "$(dirname "$0")/../.." && pwd)
static=$(cd "$1" && pwd)
shared=$(cd "$2" && pwd)
# shellcheck source=tests/examples/common.sh
source "$root/tests/examples/common.sh"

cp -r "$root/tests/install/project" .
for page in first-script mpi; do
  awk -v part=program -v out="project/$page.cpp" -f "$root/tests/docs/extract.awk" "$root/docs/$page.md"
done
learns() { prints '^held-out accuracy 100%' "$@"; }

opens_bert() { prints '^[1-9] layers' "$1" "$root/tests/reference/tiny-bert"; }

with_cmake() {
  rm -rf built
  succeeds cmake -S project -B built -G Ninja -DCMAKE_EXPORT_COMPILE_COMMANDS=ON "$@"
  succeeds cmake --build built
  learns built/train
  prints '^0\.' built/train-mpi
  opens_bert built/bert-data
  prints '^1 layers' built/bert-nn
  if grep -E '"command".*first-script' built/compile_commands.json | grep -E -- ' -(W|O|f)'; then
    fail "spool's own flags reached the user's program"
  fi
}

check_prefix() {
  with_cmake -DCMAKE_PREFIX_PATH="$1"
  local pc flags
  pc=$(find "$1" -name spool.pc)
  read -ra flags <<<"$(PKG_CONFIG_PATH=${pc%/*} pkg-config --cflags --libs spool)"
  succeeds c++ -std=c++20 project/first-script.cpp "${flags[@]}" -o by-pkg-config
  succeeds c++ built/CMakeFiles/bert-data.dir/bert.cpp.o "${flags[@]}" -o bert-by-pkg-config
  LD_LIBRARY_PATH=${pc%/*/*} opens_bert ./bert-by-pkg-config
  LD_LIBRARY_PATH=${pc%/*/*} learns ./by-pkg-config
  prints saved "$1/bin/spool-names" train --epochs 1 --out model
  prints '^Nakamura' "$1/bin/spool-names" predict --model model Nakamura
}

for build in "$static" "$shared"; do
  echo "installed from $build, and moved"
  succeeds cmake --install "$build" --strip --prefix "$PWD/first"
  rm -rf moved && mv first moved
  if grep -rIl "$root" moved; then fail "those files name the source folder"; fi
  check_prefix "$PWD/moved"
  kilobytes=$(find moved -type f -name 'libspool*' -exec du -ck {} + | awk 'END { print $1 }')
  ((kilobytes < 7800)) || fail "the libraries take $kilobytes kB, which is over 8 MB"
done

echo "the .deb"
succeeds cpack --config "$static/CPackConfig.cmake" -B deb
prints 'libfmt-dev.*libstdc\+\+' dpkg-deb --field deb/spool_*.deb Depends
dpkg-deb --extract deb/spool_*.deb unpacked
check_prefix "$PWD/unpacked/usr"

echo "FetchContent"
git init -q -b main source
git -C "$root" ls-files -z --cached --others --exclude-standard |
  tar -C "$root" --null --ignore-failed-read -T - -c | tar -C source -x
git -C source add -A
git -C source -c user.name=test -c user.email=test@example.invalid commit -q -m "The working tree"
# The other builds have tried the optimiser and every SIMD target, which take most of the time.
with_cmake -DSPOOL_URL="file://$PWD/source" -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS=-DHWY_COMPILE_ONLY_STATIC
succeeds cmake -B built -S project -DCMAKE_BUILD_TYPE=
grep '"command"' built/compile_commands.json >commands
grep -q 'spool_autograd.dir' commands || fail "spool is not among the commands"
if grep 'spool_[a-z]*.dir' commands | grep -v -- ' -O[23] '; then
  fail "with no build type, spool is not optimised"
fi
if grep first-script commands | grep -E -- ' -(W|O|f)'; then
  fail "with no build type, spool's own flags reached the user's program"
fi
echo "install: all ways work"
