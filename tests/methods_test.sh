#!/usr/bin/env bash
# Fails unless every op is a method of Tensor. Usage: methods_test.sh PROJECT
set -euo pipefail
cd "$1"
export LC_ALL=C
headers=autograd/include/spool/autograd
awk -f cmake/methods.awk "$headers"/ops/*.hpp | sort | diff - <(sort "$headers/methods.def") ||
  { echo "methods.def is out of date; the top of cmake/methods.awk has the command that writes it" && exit 1; }
