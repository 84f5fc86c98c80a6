#!/usr/bin/env bash
# Has an ordinary user do Cordon's main job, outside the checkout, from each way of
# installing it. Then another module embeds it. It needs "make dist" for this machine.
set -euo pipefail
cd "$(dirname "$0")/../.."
repo=$PWD arch=$(go env GOHOSTARCH)
work=$(mktemp -d)
trap 'chmod -R u+rwX "$work"; rm -rf "$work"' EXIT
chmod 755 "$work"
export CGO_ENABLED=0 GOFLAGS="${GOFLAGS-} -trimpath"

# as_user BIN SCRIPT runs it in a new project, with a new home.
as_user() {
	local home become=()
	home=$(mktemp -d "$work/home.XXXXXX")
	if [ "$(id -u)" = 0 ]; then
		chown 61234:61234 "$home"
		become=(setpriv --reuid 61234 --regid 61234 --clear-groups)
	fi
	(cd "$home" && "${become[@]}" env -i HOME="$home" PATH="$1:/usr/bin:/bin" bash -euo pipefail -c "mkdir project; cd project; $2")
}

# shellcheck disable=SC2016
job='echo old >a.txt
cordon run --diff -c "echo new >a.txt" | grep -x +new >/dev/null
[ "$(cat a.txt)" = old ]
cordon run --apply -c "echo new >a.txt" 2>/dev/null
[ "$(cat a.txt)" = new ]
cordon audit ls | grep "echo new" >/dev/null'
# shellcheck disable=SC2016
packaged='echo "{\"name\": \"RunCode\", \"input\": {\"language\": \"js\", \"code\": \"console.log(6 * 7)\"}}" | cordon call --tier wasm | grep \"42 >/dev/null
share=$(dirname "$(command -v cordon)")/../share
zcat "$share/man/man1/cordon-session-exec.1.gz" | grep tty >/dev/null
. "$share/bash-completion/completions/cordon"; complete -p cordon >/dev/null'

echo "== The tarball"
tar -C "$work" -xzf bin/dist/cordon-*-linux-"$arch".tar.gz
as_user "$(echo "$work"/cordon-*/bin)" "$job; $packaged"

echo "== The .deb"
dpkg-deb --extract bin/dist/cordon_*_"$arch".deb "$work/deb"
as_user "$work/deb/usr/bin" "$job; $packaged"

echo "== go install, in a clone"
git clone -q "file://$repo" "$work/clone"
(cd "$work/clone" && umask 022 && GOBIN=$work/gobin go install ./cmd/...)
as_user "$work/gobin" "$job"

echo "== Another module"
mkdir "$work/embed"
sed -n '/^```go$/,/^```$/{//!p}' docs/install.md >"$work/embed/main.go"
cd "$work/embed"
sed 's|^module .*|module example.test/embed|' "$work/clone/go.mod" >go.mod
cp "$work/clone/go.sum" .
go mod edit -require github.com/cordon-run/cordon@v0.0.0 -replace "github.com/cordon-run/cordon=$work/clone"
(umask 022 && go build -o "$work/gobin/embed" .)
as_user "$work/gobin" 'embed | grep -x "ok 42" >/dev/null'
echo ok
