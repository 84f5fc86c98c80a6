#!/usr/bin/env bash
# For "go test -exec": runs a test binary as an ordinary user, who has no
# account, and whose home is $CORDON_TEST_HOME.
set -euo pipefail
user=61234

# The user may be unable to walk to the binary or the package's folder.
place=$(mktemp -d "$CORDON_TEST_HOME/run.XXXXXX")
cp "$1" "$place/"
[ ! -d testdata ] || cp -r testdata "$place/"
chown -R $user:$user "$place"
chown $user:$user "$CORDON_TEST_HOME"
binary=$place/${1##*/}
shift

# The log of files read is only for go's result cache, and is root's.
args=()
for arg; do [[ $arg == -test.testlogfile=* ]] || args+=("$arg"); done

path=$(go env GOROOT)/bin:/usr/local/bin:/usr/bin:/bin
cd "$place"
exec setpriv --reuid $user --regid $user --clear-groups env -i HOME="$CORDON_TEST_HOME" PATH="$path" \
	LANG=C.UTF-8 CI="${CI-}" CORDON_TEST_BIN="$CORDON_TEST_BIN" CORDON_TEST_IMAGES="$CORDON_TEST_IMAGES" \
	CORDON_TEST_CONTAINERD="${CORDON_TEST_CONTAINERD-}" CORDON_TEST_CLIENTS="${CORDON_TEST_CLIENTS-}" "$binary" "${args[@]}"
