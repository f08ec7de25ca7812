# shellcheck shell=bash
# Sourced by each test of a program. Its argument is the folder that holds the programs.
set -euo pipefail
PATH="$(cd "$1" && pwd):$PATH"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

fail() {
  echo "FAILED at line ${BASH_LINENO[-2]}: $*" >&2
  exit 1
}

succeeds() { "$@" >output 2>&1 || fail "$* exited with $?: $(cat output)"; }

# prints PATTERN COMMAND...: the command succeeds, and a line of its output matches.
prints() {
  succeeds "${@:2}"
  grep -Eq -- "$1" output || fail "${*:2} printed: $(cat output)"
}

# refuses WORDS COMMAND...: the command stops with a message, and not with a crash.
refuses() {
  local status=0
  "${@:2}" >/dev/null 2>output || status=$?
  ((status == 1 || status == 2)) || fail "${*:2} exited with $status"
  grep -Fq -- "$1" output || fail "${*:2} said: $(cat output)"
}

# into FILE COMMAND...: appends the command's output to the file.
into() { "${@:2}" >>"$1"; }

same() { cmp "$1" "$2" || fail "$1 and $2 differ"; }

# Under the sanitizers, a run that is long enough to learn would take minutes.
small_runs_only() { [[ ${SPOOL_BUILD_TYPE:-Release} != Release ]]; }
