#!/usr/bin/env bash
# usage: configure_test.sh SOURCE; missing libraries, a wrong fmt, a parent project's flags, and downloads.
# shellcheck source=tests/examples/common.sh
source "$(dirname "$0")/../examples/common.sh"
root=$1

prints 'tests are left out' cmake -S "$root" -B plain -DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON \
  -DCMAKE_DISABLE_FIND_PACKAGE_doctest=ON -DCMAKE_DISABLE_FIND_PACKAGE_CLI11=ON
grep -q 'examples are left out' output || fail "nothing was said of the examples"
[[ -d plain/autograd && ! -d plain/tests ]] || fail "the wrong parts were left out"

# The name classifier needs no code of pretrained models or MPI, and those can be left out.
if command -v ninja >/dev/null; then
  succeeds cmake -S "$root" -B whole -G Ninja -DSPOOL_BUILD_TESTS=OFF
  if [[ -d whole/examples ]]; then # they are optional
    prints spool_data.dir ninja -C whole -t commands spool-names
    if grep -E 'spool_(pretrained|models|mpi)|/(pretrained|models|mpi)/include' output; then
      fail "spool-names builds those"
    fi
  fi
fi
succeeds cmake -S "$root" -B core -DSPOOL_BUILD_PRETRAINED=OFF
[[ ! -d core/data/pretrained && ! -d core/nn/models ]] || fail "pretrained models were not left out"
prints '^Libs: [^ ]+ -lspool_data ' cat core/spool.pc

mkdir -p prefix/lib/cmake/fmt user
echo 'add_library(fmt::fmt INTERFACE IMPORTED)' >prefix/lib/cmake/fmt/fmt-config.cmake
echo 'set(PACKAGE_VERSION 99.1.0)' >prefix/lib/cmake/fmt/fmt-config-version.cmake
cp "$root/cmake/fmt.cmake" plain/spool-config.cmake prefix/lib/cmake
cat >user/CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.22)
project(user CXX)
find_package(spool REQUIRED)
END
refuses 'this project has fmt 99' cmake -S user -B built -DCMAKE_PREFIX_PATH="$PWD/prefix" \
  -Dspool_DIR="$PWD/prefix/lib/cmake"

# The kernels round by adding and subtracting a large number, and they look for NaN.
mkdir parent
cat >parent/probe.cpp <<'END'
#include <cmath>
#include <cstdio>
#include <cstdlib>
int main(int, char** arguments) {
  const float rounded = (std::strtof(arguments[1], nullptr) + 0x1.8p23F) - 0x1.8p23F;
  std::printf("%g %d\n", rounded, std::isnan(std::strtof(arguments[2], nullptr)));
}
END
cat >parent/CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.22)
project(parent CXX)
add_compile_options(-O2 -ffast-math)
add_subdirectory(${SPOOL} spool)
add_executable(probe probe.cpp)
spool_settings(probe)
END
prints 'Generating done' cmake -S parent -B parent/built -DSPOOL="$root" -DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON
prints 'Linking' cmake --build parent/built --target probe
prints '^2 1$' parent/built/probe 2.3 nan

# ./run finetune, with mocks for every tool. The mock curl spoils its first $SPOILED downloads.
mkdir -p mocks checkout/build/release/bin
sum=$(echo whole | sha256sum)
sed -E "s/^[0-9a-f]{64} /${sum%% *} /" "$root/run" >checkout/run
mock() { printf '#!/usr/bin/env bash\n%s\n' "$2" >"$1" && chmod +x "$1"; }
mock mocks/dpkg-query 'echo installed'
mock mocks/cmake true
mock mocks/sleep true
mock checkout/build/release/bin/spool-finetune 'echo ran'
mock mocks/curl "$(
  cat <<'END'
while [[ $1 != -o ]]; do shift; done
echo "$3" >>fetched
count=$(wc -l <fetched)
if ((count > SPOILED)); then echo whole >"$2"; else printf who >"$2" && exit $((count % 2 * 18)); fi
END
)"
finetune() { : >fetched && SPOILED=$1 PATH="$PWD/mocks:$PATH" bash checkout/run finetune; }
fetched() { (($(wc -l <fetched) == $1)) || fail "it fetched: $(cat fetched)"; }
refuses 'Three tries did not get' finetune 3
fetched 3
prints ran finetune 2
fetched 6
prints ran finetune 0
fetched 0
echo wrong >checkout/build/all-MiniLM-L6-v2/model.safetensors
prints ran finetune 0
fetched 1
