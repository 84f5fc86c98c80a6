#!/usr/bin/env bash
# Tests the fleet on NATS clusters that it starts on loopback, after "make build": its own
# tests, and then those of the API, MCP and E2B with two fronts and three workers in place of each server.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/need.sh curl git node pip || [ -z "${CI-}" ]
scripts/clients.sh || [ -z "${CI-}" ]

# As the build has it, so that the two share what is compiled.
export CGO_ENABLED=0 CORDON_TEST_BIN=$PWD/bin CORDON_TEST_NATS=$PWD/.tools/nats-server
go build -trimpath -ldflags '-s -w' -o "$CORDON_TEST_NATS" github.com/nats-io/nats-server/v2
# The tests mostly wait, for an election or for a member to be given up.
go_test() { go test -parallel 5 -trimpath -vet=off -exec 'env -u GOFLAGS' -count=1 -timeout=15m "$@"; }

echo "== Tests of a fleet"
go_test ./cmd/internal/fleet ./cmd/internal/fleettest &
faults=$! status=0
go_test ./cmd/internal/httpapi -fleet || status=$?
go_test ./cmd/internal/clienttest -run 'E2B|MCPConformance|OfficialClients' -skip /stdio -fleet || status=$?
wait $faults && exit $status
