#!/usr/bin/env bash
# Runs the tests with the race detector, as root and as an ordinary user.
# Arguments go to "go test". With none, the second user runs only the tests
# in which the user matters, and without the detector; "./..." runs all for
# both. "--prepare" only installs what they need.
set -euo pipefail
cd "$(dirname "$0")/.."
asked=("$@")

# A test skips, with its reason, if a program is missing; CI allows no skips.
scripts/need.sh git make cc node perl pytest pip setpriv qemu mmdebstrap e2fsck busybox curl clang containerd runc runsc chromium || [ -z "${CI-}" ]
scripts/clients.sh || [ -z "${CI-}" ]
[ "${1-}" != --prepare ] || exit 0
make -s build

# Only root can start a containerd, so an ordinary user's tests are lent one.
# Arguments are that user's id, and a command that becomes root.
lend_containerd() {
	CGO_ENABLED=0 go build -trimpath -o "$shared/lend" ./scripts/containerd
	coproc lender { "${@:2}" "$shared/lend" -user "$1"; }
	lender_pid=$! lender_input=${lender[1]}
	# Without one, the tests that need it say so.
	read -r CORDON_TEST_CONTAINERD <&"${lender[0]}" || true
	export CORDON_TEST_CONTAINERD
}

stop_containerd() {
	[ -n "${lender_pid-}" ] || return 0
	exec {lender_input}>&-
	wait "$lender_pid" || true
}

shared=$(mktemp -d)
trap 'stop_containerd; chmod -R u+rwX "$shared"; rm -rf "$shared"' EXIT
cp -r bin docs "$shared/"
mkdir "$shared/home"
chmod -R a+rX "$shared"
# Links are quick, where both are on one file system.
cp -al .tools/clients "$shared/" 2>/dev/null || cp -a .tools/clients "$shared/" || [ -z "${CI-}" ]
export CORDON_TEST_BIN=$shared/bin CORDON_TEST_HOME=$shared/home CORDON_TEST_CLIENTS=$shared/clients
# Each user's VM image is built once and kept, where the other user can reach it.
kept=/var/tmp/cordon-test-images-$(id -u)
mkdir -p -m 755 "$kept"
[ -O "$kept" ] && [ ! -L "$kept" ] || { echo "$kept is not yours; have it removed" >&2; exit 1; }
export CORDON_TEST_IMAGES=${CORDON_TEST_IMAGES:-$kept/first}

race=-race
# Many tests mostly wait, and so would each program at its end, for a second.
# The other variables are for the compiler alone. Vetting is part of "make lint".
go_test() { GORACE=atexit_sleep_ms=0 GOGC=400 GOMEMLIMIT=2GiB go test $race -vet=off -exec 'env -u GOGC -u GOMEMLIMIT -u GOFLAGS' -count=1 -timeout=25m -p $(($(nproc) + 1)) "$@"; }

# The slowest go first, so that the rest run beside them.
slow=(./cmd/cordon ./vfs ./sandbox/container ./sandbox/namespace)
# The vendors' SDKs take minutes to compile again for the race detector. So does NATS's server. Tests run those programs as they were built.
# The fleet's tests are test-fleet.sh's.
mapfile -t packages < <(go list ./... | grep -vE '/cmd/(cordon-model|cordon-fleet|internal/fleet.*)$')

# run_first USER, and run_second USER WRAPPER
run_first() {
	echo "== Tests as $1"
	if [ ${#asked[@]} -gt 0 ]; then
		go_test "${asked[@]}"
	else
		go_test ./sandbox/microvm "${slow[@]}" "${packages[@]}"
	fi
}

run_second() {
	echo "== Tests as $1"
	if [ ${#asked[@]} -gt 0 ]; then
		go_test -exec "$2" "${asked[@]}"
		return
	fi
	local others vms status=0 race=-trimpath
	# As the build has it, so that the two share what is compiled.
	local -x CGO_ENABLED=0
	# Inside a VM, the host's user matters to files, images and snapshots.
	go_test -exec "$2" ./sandbox/microvm -run 'TestConformance/(host|write-through|outlives|image|root_inside)|TestAHost|Snapshot' &
	vms=$!
	# It matters little to these: protocols, stores, the browser and judging a command.
	local same='cmd/internal/(audit.*|clienttest|console|httpapi|mcp.*|model.*|store|watch)|scripts/.*|sandbox/internal/seccomp|supervisor/(policy|audit).*|netpolicy.*|images/wasm.*'
	mapfile -t others < <(printf '%s\n' "${packages[@]}" | grep -vE "/(sandbox/microvm|$same)$")
	local alike='TestSecretsReachOnlyTheirHosts|TestSchemathesis|TestThe(Python|TypeScript)Example|TestARunOfFewRounds|TestDamagedDatabases|TestInterpretersAndDeclaredTools'
	go_test -p "$(nproc)" -exec "$2" -skip "$alike|./^microvm\$" "${slow[@]}" "${others[@]}" || status=$?
	wait $vms && return $status
}

# Much of either half waits for a disk or a process, so the two run together.
if [ "$(id -u)" = 0 ]; then
	lend_containerd 61234
	install -d -o 61234 -g 61234 "$kept/second"
	CORDON_TEST_IMAGES=$kept/second run_second "an ordinary user" "$PWD/scripts/as-user.sh" >"$shared/second" 2>&1 &
	unset CORDON_TEST_CONTAINERD
elif sudo -n true 2>/dev/null; then
	lend_containerd "$(id -u)" sudo -n
	run_second root "sudo -n env PATH='$PATH' CI=${CI-} CORDON_TEST_BIN=$CORDON_TEST_BIN CORDON_TEST_CLIENTS=$CORDON_TEST_CLIENTS PYTHONDONTWRITEBYTECODE=1 CORDON_TEST_IMAGES=/var/cache/cordon-test-images" >"$shared/second" 2>&1 &
else
	{ echo "== Tests as root: skipped, since sudo needs a password or is missing" && [ -z "${CI-}" ]; } >"$shared/second" &
fi
second=$! status=0
run_first "$(id -un)" || status=$?
wait $second || status=$?
cat "$shared/second"
exit $status
