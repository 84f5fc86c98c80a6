#!/usr/bin/env bash
# Tests the microvm tier on the Firecracker in $CORDON_FIRECRACKER or on PATH,
# which needs its jailer beside it. A host without KVM runs it inside
# machine.sh's emulated machine, which has one.
#
#   test-firecracker.sh [-run PATTERN] [STAGE...]
#
# The stages are root and user, and in the emulated machine also the others of
# firecracker-stages.sh. PATTERN selects Go tests.
set -euo pipefail

if [ -z "${CORDON_FIRECRACKER-}" ] && ! command -v firecracker >/dev/null; then
	echo "== Firecracker's tests: skipped, since it is neither on PATH nor in CORDON_FIRECRACKER"
	exit
fi

cd "$(dirname "$0")/../.."
. scripts/lab/machine.sh

# copy_program PATH NAME
copy_program() {
	if [ ! -x "$1" ]; then
		echo "There is no $2 at $1." >&2
		exit 1
	fi
	install "$1" "$payload/$2"
}

# The emulated machine has no network to build an image with.
copy_images() {
	local store=${CORDON_TEST_IMAGES:-${XDG_CACHE_HOME:-$HOME/.cache}/cordon-test-images}
	scripts/need.sh mmdebstrap
	CORDON_IMAGES=$store "$payload/cordon" image build
	mkdir "$payload/images"
	cp -R --preserve=mode,timestamps "$store"/{format,names,kernels,roots} "$payload/images/"
}

# run_here STAGE runs the tests on this host's own KVM.
run_here() {
	local owner become=() as_root=() home status=0
	[ "$(id -u)" = 0 ] || as_root=(sudo)
	case $1,$(id -u) in
	root,*) owner=0:0 become=("${as_root[@]}") ;;
	user,0) owner=61234:61234 become=(setpriv --reuid 61234 --regid 61234 --groups "$(stat -c %g /dev/kvm)") ;;
	user,*) owner=$(id -u):$(id -g) as_root=() ;;
	*) echo "The stage $1 runs only in the emulated machine." >&2 && return 1 ;;
	esac
	echo "== Firecracker's tests as $1"
	home=$(mktemp -d)
	cp -a "$payload/images" "$home/"
	"${as_root[@]}" chown -R "$owner" "$home"
	"${become[@]}" env -i -C "$home" HOME="$home" PATH=/usr/bin:/bin LANG=C.UTF-8 CI=true CORDON_TEST_VMM=firecracker \
		CORDON_FIRECRACKER="$payload/firecracker" CORDON_TEST_BIN="$payload" CORDON_TEST_IMAGES="$home/images" \
		"$payload/microvm.test" -test.timeout=20m -test.run="$pattern" || status=$?
	"${as_root[@]}" rm -rf "$home"
	return $status
}

parse_arguments "$@"
firecracker=$(cd "$OLDPWD" && realpath "$(command -v "${CORDON_FIRECRACKER:-firecracker}" || echo "$CORDON_FIRECRACKER")")
copy_program "$firecracker" firecracker
# A release has firecracker-VERSION-ARCH and jailer-VERSION-ARCH.
name=${firecracker##*/}
copy_program "${firecracker%/*}/jailer${name#firecracker}" jailer
build ./sandbox/microvm
copy_images

# The flags come first: some hosts have a /dev/kvm that cannot run a stock kernel.
if grep -qE '^flags.* (vmx|svm)\b' /proc/cpuinfo && [ -e /dev/kvm ]; then
	chmod 755 "$work"
	[ ${#stages[@]} -gt 0 ] || stages=(root user)
	for stage in "${stages[@]}"; do run_here "$stage"; done
	exit
fi

modules+=(kvm_amd)
# Firecracker boots nothing on qemu64. With a second processor, QEMU 7.2 now and
# then interrupts KVM while it has interrupts held, and the kernel crashes.
hardware=(-cpu 'EPYC,+svm,+npt,check=off' -smp 1 -m 6G)
seconds=5400
run_machine scripts/lab/firecracker-stages.sh
