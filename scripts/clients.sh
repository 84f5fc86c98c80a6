#!/usr/bin/env bash
# Installs, in .tools/clients, the programs of others that the tests drive Cordon
# with: the MCP clients, the MCP conformance suite, E2B's SDKs, schemathesis, and a Node for
# them. scripts/clients pins their versions. The folder can be copied elsewhere.
set -euo pipefail
cd "$(dirname "$0")/.."
dir=$PWD/.tools/clients
node_version=24.16.0

install_python() {
	rm -rf "$dir/python"
	# The first on root's PATH may be out of an ordinary user's reach.
	"$(PATH=/usr/bin:$PATH command -v python3)" -m venv "$dir/python"
	"$dir/python/bin/pip" install --quiet --disable-pip-version-check --no-compile --no-deps -r scripts/clients/requirements.txt
	# Importing compiles what is used, which is a small part.
	PYTHONDONTWRITEBYTECODE='' "$dir/python/bin/python" -c 'import anthropic, e2b, httpx2, mcp.client.streamable_http, schemathesis.cli; from mcp import *; httpx2.AsyncClient()'
	launcher python python/bin/python
	launcher schemathesis python/bin/python -c "'from schemathesis.cli import schemathesis; schemathesis(prog_name=\"schemathesis\")'"
}

install_npm() {
	cp scripts/clients/package{,-lock}.json "$dir/"
	npm ci --loglevel error --no-audit --no-fund --ignore-scripts --prefix "$dir" >/dev/null
}

install_node() {
	rm -rf "$dir/node" "$dir/bin/node"
	local own
	if own=$(command -v node) && "$own" -e 'process.exit(parseInt(process.versions.node) < 24 ? 1 : 0)'; then
		cp "$own" "$dir/bin/node"
		! "$dir/bin/node" -e '' || return 0
		rm "$dir/bin/node"
	fi
	if ! command -v micromamba >/dev/null; then
		echo "Some tests need Node 24 or later: put it on PATH, or micromamba to fetch it with" >&2
		return 1
	fi
	micromamba create --yes --quiet --always-copy --prefix "$dir/node" --override-channels --channel conda-forge "nodejs=$node_version" >/dev/null
	ln -s ../node/bin/node "$dir/bin/node"
}

# launcher NAME PROGRAM ARG...
launcher() {
	printf '#!/bin/sh\nexec "${0%%/*}"/../%s "$@"\n' "${*:2}" >"$dir/bin/$1"
	chmod +x "$dir/bin/$1"
}

# part NAME FILE... installs a part, unless it was from these very files.
part() {
	local stamp=$dir/$1.installed sum
	sum=$(cat scripts/clients.sh "${@:2}" | sha256sum)
	[ "$(cat "$stamp" 2>/dev/null)" != "$sum" ] || return 0
	echo "Installing the tests' clients: $1" >&2
	rm -f "$stamp"
	"install_$1"
	echo "$sum" >"$stamp"
}

scripts/need.sh node pytest # The latter brings venv.
umask 022
mkdir -p "$dir/bin"
exec {lock}<"$dir"
flock $lock

parts=()
part python scripts/clients/requirements.txt &
parts+=($!)
part npm scripts/clients/package-lock.json &
parts+=($!)
part node &
parts+=($!)
status=0
for pid in "${parts[@]}"; do wait "$pid" || status=$?; done
exit $status
