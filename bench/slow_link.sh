#!/usr/bin/env bash
# slow_link.sh BIN RATE [OPTION...]: spool-bench-mpi on two hosts, which are network namespaces with
# a link of that rate each way, such as 2gbit. It needs root.
# shellcheck source=tests/mpi/hosts.sh
source "$(dirname "$0")/../tests/mpi/hosts.sh"
set -euo pipefail
program=$(realpath "$1/spool-bench-mpi")
folder=$PWD
cd "$(mktemp -d)"
trap 'rm -rf "$PWD"' EXIT
make_hosts
for host in "$first" "$second"; do
  tc -n "$host" qdisc add dev cable root tbf rate "$2" burst 128k latency 100ms
done
"${on_two_hosts[@]}" --allow-run-as-root --wdir "$folder" "$program" "${@:3}"
