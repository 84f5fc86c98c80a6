# shellcheck shell=bash
# The stages of test-firecracker.sh, for harness.sh.
default_stages=(root-command user-command root user)

export CORDON_TEST_VMM=firecracker CORDON_FIRECRACKER=/opt/cordon/firecracker
chown root:kvm /dev/kvm
chmod 660 /dev/kvm

# Short, since writing one file takes a tenth of a second under two layers of machine.
stage_root() {
	begin root marked
	check 'the tests, under the jailer' suite microvm.test -test.short
}

stage_user() {
	begin user owned
	check 'the tests, in a namespace sandbox' suite microvm.test -test.short
}

stage_root-command() {
	begin root marked
	check_command 'its jailer'
	check 'a state folder that is nodev and noexec, away from the images' strict_state
	kind=foreign
	check 'SIGKILL leaves nothing, without a cgroup' killed
}

stage_user-command() {
	begin user owned
	check_command 'the namespace tier'
	kind=foreign
	check 'SIGKILL leaves nothing, without a cgroup' killed
}

# begin USER KIND gives the user an image store, which their snapshots go into.
begin() {
	user=$1 kind=$2
	export CORDON_IMAGES=/scratch/$user/images CORDON_TEST_IMAGES=/scratch/$user/images
	[ ! -d "$CORDON_IMAGES" ] || return
	cp -a /opt/cordon/images "$CORDON_IMAGES"
	chown -R "$user:" "$CORDON_IMAGES"
}

check_command() {
	check "doctor says Firecracker, confined by $1" doctor "$1"
	check 'run with --apply, booting and then restoring' boot_and_restore
	check 'each VMM is confined' confined
	check 'SIGKILL leaves nothing' killed
}

run=(cordon run --tier microvm --memory 256MiB --cpus 1)

doctor() {
	scoped cordon doctor --json | tee /run/doctor
	grep -q "Firecracker .* with KVM, confined by $1;" /run/doctor
}

boot_and_restore() {
	scoped "${run[@]}" --apply -c 'uname -r >kernel; head -c 16 /dev/urandom >first' 2>&1 | tee /run/said
	grep -q 'Booting a VM' /run/said
	scoped "${run[@]}" --apply -c 'test -s kernel && head -c 16 /dev/urandom >second' 2>&1 | tee /run/said
	! grep -q 'Booting a VM' /run/said || fail 'the snapshot was not used'
	[ -s second ] && ! cmp -s first second || fail 'two machines drew the same random bytes'
	[ -z "$(find . ! -user "$user")" ] || fail '--apply left files of another owner'
}

monitors() { grep -lx firecracker /proc/[0-9]*/comm 2>/dev/null | cut -d/ -f3; }

# Starts a call that lasts, in a new cgroup.
start_call() {
	new_cgroup
	: >/run/started
	enter_cgroup "${run[@]}" -c 'echo started; sleep 300' >/run/started &
	within 120 grep -q started /run/started || fail 'the command did not start'
}

confined() {
	local pid kind_of users=()
	trap 'kill $(jobs -p); wait' EXIT
	start_call
	start_call
	for pid in $(monitors); do
		cd "/proc/$pid"
		cat status cgroup mountinfo
		for kind_of in mnt net pid ipc; do
			[ "$(readlink ns/$kind_of)" != "$(readlink /proc/1/ns/$kind_of)" ] || fail "it has the host's $kind_of namespace"
		done
		grep -qx $'CapPrm:\t0*' status
		grep -qx $'NoNewPrivs:\t1' status
		[ "$(grep -c : net/dev)" = 1 ] || fail 'it has a network device'
		grep -qx '[0-9]*' "$cgroups$(cut -d: -f3 cgroup)/memory.max"
		[ "$(grep -cE ' /machine/(root|snapshot/(state|memory)) ro,' mountinfo)" = 3 ] || fail 'a shared file is writable'
		[ ! -e root/scratch ] || fail "it sees the host's files"
		users+=("$(awk '$1 == "Uid:" { print $2 }' status)")
	done
	[ ${#users[@]} = 2 ] || fail "found ${#users[@]} monitors"
	! grep /scratch/ /proc/1/mountinfo || fail 'the host sees a mount'
	[ "$user" != root ] || ((users[0] != users[1] && users[0] && users[1])) || fail "their users are ${users[*]}"
}

killed() {
	start_call
	[ -n "$(monitors)" ] || fail 'Firecracker does not run'
	kill -KILL $!
	within 20 is_clear || fail "left behind: $(sandbox_cgroups; monitors)"
	scoped "${run[@]}" true
	[ -z "$(ls -A "/scratch/$user/state/sessions")" ] || fail "the next start left the session's folder"
}

strict_state() {
	mkdir strict workspace
	mount -t tmpfs -o nodev,noexec,nosuid tmpfs strict
	trap 'umount "$OLDPWD/strict"' EXIT
	cd workspace
	scoped env CORDON_HOME="$OLDPWD/strict" "${run[@]}" true
}
