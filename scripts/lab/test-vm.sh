#!/usr/bin/env bash
# Tests the namespace tier in machine.sh's emulated machine.
#
#   test-vm.sh [-run PATTERN] [STAGE...]
#
# The stages are those of namespace-stages.sh. PATTERN selects Go tests.
set -euo pipefail
cd "$(dirname "$0")/../.."
. scripts/lab/machine.sh

parse_arguments "$@"
build ./sandbox/namespace ./vfs
seconds=2700
run_machine scripts/lab/namespace-stages.sh
