#!/bin/bash
# The machine's first process once it has a root. It runs the stages that its
# arguments name, which stages.sh defines as functions.
#
# Each stage sets user, and kind: how that user's cgroups come.
#   marked   systemd's Delegate=yes for root
#   owned    handed over to the user
#   foreign  root's, and not given to Cordon
set -uo pipefail
export PATH=/opt/cordon:/usr/bin:/usr/sbin LANG=C.UTF-8 CI=true CORDON_TEST_BIN=/opt/cordon
cgroups=/sys/fs/cgroup
pattern=$(</opt/cordon/pattern)
. /opt/cordon/stages.sh

# check NAME COMMAND...: the command stops at its first failure.
check() {
	local start=$SECONDS verdict=ok
	(
		set -e
		cd "$(as_user mktemp -d)"
		"${@:2}"
	) >/run/output 2>&1
	# As a condition, the subshell would ignore set -e.
	# shellcheck disable=SC2181
	if [ $? != 0 ]; then
		verdict=FAIL failures=$((failures + 1))
		cat /run/output
	fi
	printf '%-4s %s: %s (%d s)\n' $verdict "$stage" "$1" $((SECONDS - start))
}

fail() {
	echo "$*"
	exit 1
}

as_user() { (become "$@"); }

become() {
	local home=/scratch/$user
	exec setpriv --reuid "$user" --regid "$user" --init-groups \
		env USER="$user" HOME="$home" TMPDIR="$home/tmp" CORDON_HOME="$home/state" "$@"
}

new_cgroup() {
	cgroup=$(mktemp -d $cgroups/test.slice/XXXXXX.scope)
	chmod 755 "$cgroup"
	case $kind in
	marked) python3 -Sc 'import os, sys; os.setxattr(sys.argv[1], "trusted.delegate", b"1")' "$cgroup" ;;
	owned) chown "$user:" "$cgroup"{,/cgroup.procs,/cgroup.subtree_control,/cgroup.threads} ;;
	esac
}

enter_cgroup() {
	echo 0 >"$cgroup/cgroup.procs"
	become "$@"
}

# Runs a command as the only process of a new cgroup.
scoped() {
	new_cgroup
	(enter_cgroup "$@")
}

within() {
	local deadline=$((SECONDS + $1))
	until "${@:2}"; do
		[ $SECONDS -lt $deadline ] || return 1
		sleep 0.1
	done
}

sandbox_cgroups() { find "$cgroup" -type d -name 'cordon-*'; }
is_clear() { [ -z "$(sandbox_cgroups)" ] && grep -qx 'populated 0' "$cgroup/cgroup.events"; }

# Shows failed and slow tests as they end, which plain -test.v would not.
suite() {
	new_cgroup
	(enter_cgroup "$1" -test.v=test2json -test.timeout=0 -test.run="$pattern" "${@:2}") 2>&1 |
		sed -un 's/\x16//g; /^=== /d; /^ *--- PASS: .*([0-4]\.[0-9]*s)$/d; s/^/     /p' >/dev/console
	within 10 is_clear || fail "left behind: $(sandbox_cgroups)"
}

# The rest of what systemd would set up.
ulimit -Hn 524288
mount --make-rshared /
mkdir $cgroups/{init.scope,test.slice}
echo $$ >$cgroups/init.scope/cgroup.procs
for dir in $cgroups{,/test.slice}; do echo '+cpu +memory +pids' >"$dir/cgroup.subtree_control"; done
for user in root user; do install -d -m 700 -o $user -g $user /scratch/$user{,/tmp}; done

echo "== Linux $(uname -r)"
[ $# -gt 0 ] || set -- "${default_stages[@]}"
failures=0
for stage; do
	# Never as a condition, which would switch off set -e in its checks.
	if declare -F "stage_$stage" >/dev/null; then
		"stage_$stage"
	else
		echo "FAIL there is no stage named $stage"
		failures=$((failures + 1))
	fi
done
if [ $failures = 0 ]; then echo '== All stages passed'; else echo "== Failures: $failures"; fi
stty onlcr # Waits until the console has sent everything.
busybox reboot -f
