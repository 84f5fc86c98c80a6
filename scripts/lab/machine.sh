# shellcheck shell=bash
# An emulated machine with a stock Debian kernel, cgroups v2 and no network. It
# needs neither root nor KVM. A script sources this from the top of the
# repository, puts its programs in $payload, and calls run_machine.
#   VM_KERNEL   the kernel's package (default linux-image-cloud-amd64)
#   VM_TIMEOUT  seconds until the machine is given up on
PATH=$PATH:/usr/sbin:/sbin
umask 022

work=$(mktemp -d)
trap 'rm -rf "$work"; echo "== That took $SECONDS s"' EXIT
payload=$work/root/opt/cordon
mkdir -p "$payload"

# A script may change these.
modules=(virtio_pci virtio_blk ext4 overlay quota_v2 crc32c_generic nft_tproxy tcp_diag)
hardware=(-cpu qemu64 -smp 2 -m 2G)
kernel_args=(console=ttyS0 loglevel=1 panic=-1 reboot=t mitigations=off edd=off)
seconds=1200

# The machine's programs are copies of this host's.
userland=(bash coreutils dash diffutils dpkg findutils git grep libc-bin mawk mount perl-base python3 sed tar util-linux)

# parse_arguments [-run PATTERN] [STAGE...] sets pattern and stages.
parse_arguments() {
	pattern=
	if [ "${1-}" = -run ]; then
		pattern=${2?-run needs a pattern}
		shift 2
	fi
	stages=("$@")
}

# build PACKAGE...: Cordon's programs, and the tests of those packages.
build() {
	CGO_ENABLED=0 go build -trimpath -o "$payload/" ./cmd/...
	CGO_ENABLED=0 go test -c -o "$payload/" "$@"
}

install_packages() {
	local package missing=()
	for package in "${userland[@]}" busybox-static cpio e2fsprogs kmod qemu-system-x86 xz-utils; do
		[ "$(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
	done
	scripts/need.sh "${missing[@]}"
}

# download_kernel PACKAGE: the package itself, or the one that it stands for.
download_kernel() {
	local image
	image=$(apt-cache depends "$1" | awk '$1 == "Depends:" && $2 ~ /^linux-image-/ { print $2; exit }')
	(cd "$work" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download "${image:-$1}")
}

# unpack_kernel PACKAGE FOLDER
unpack_kernel() {
	if ! download_kernel "$1"; then
		if [ "$(id -u)" = 0 ]; then apt-get -qq update; else sudo apt-get -qq update; fi
		download_kernel "$1"
	fi
	rm -rf "$2.part"
	mkdir -p "$2.part"
	dpkg -x "$work"/linux-image-*.deb "$2.part"
	[ -e "$2.part/lib" ] || ln -s usr/lib "$2.part/lib"
	depmod -b "$2.part" "$(ls "$2.part/lib/modules")"
	mv "$2.part" "$2"
}

make_initramfs() {
	local dir=$work/initramfs module n
	mkdir -p "$dir"/{dev,modules,root}
	cp /bin/busybox "$dir/"
	install scripts/lab/init.sh "$dir/init"
	# Numbered in the order to load them in. The emulated processor may lack the instruction for crc32c.
	modprobe -C /dev/null -d "$kernel" -S "$(ls "$kernel/lib/modules")" --show-depends -a "${modules[@]}" |
		awk '$1 == "insmod" && $2 !~ /crc32c-intel/ && !seen[$2]++ { print 100 + NR, $2 }' |
		while read -r n module; do xz -dcf "$module" >"$dir/modules/$n.ko"; done
	(cd "$dir" && find . | cpio --quiet -o -H newc -R 0:0) >"$work/initramfs.cpio"
}

# An image, since a shared folder could not be id-mapped as a user's disk can.
make_root() {
	local dir=$work/root name
	mkdir -p "$dir"/{dev,etc,proc,run,scratch,sys,tmp,usr/{bin,lib,lib64,sbin},var/tmp}
	for name in bin lib lib64 sbin; do ln -s usr/$name "$dir/$name"; done
	{
		apt-cache depends --recurse --installed --important "${userland[@]}" | grep '^[a-z]' |
			{ xargs dpkg -L 2>/dev/null || true; } # Some are alternatives that are not installed.
		find /usr/lib/python3.* -name '*.pyc'
	} | sed -E 's,^/(bin|lib|lib64|sbin)/,/usr/&,; s,//,/,' | grep -E '^/usr/(s?bin|lib|lib64|share/git-core)/' | sort -u |
		tar -c --no-recursion --ignore-failed-read -T - 2>/dev/null | tar -x -C "$dir"
	ln -sf mawk "$dir/usr/bin/awk"
	cp /bin/busybox "$dir/usr/bin/"
	printf '%s\n' root:x:0:0::/scratch/root:/bin/bash user:x:1001:1001::/scratch/user:/bin/bash >"$dir/etc/passwd"
	printf '%s\n' root:x:0: user:x:1001: kvm:x:104:user >"$dir/etc/group"
	install -m 600 /dev/null "$dir/etc/shadow"
	echo '127.0.0.1 localhost' >"$dir/etc/hosts"
	mkfs.ext4 -q -d "$dir" "$work/root.img" 8G >/dev/null
	mkfs.ext4 -q -O quota,project -E lazy_itable_init=0 "$work/scratch.img" 8G >/dev/null
}

# Not microvm: it has no timer to calibrate against, and hangs on a busy host.
boot() {
	timeout --foreground "${VM_TIMEOUT:-$seconds}" qemu-system-x86_64 \
		-M q35 -accel tcg "${hardware[@]}" \
		-nodefaults -no-user-config -no-reboot -nic none -display none -serial stdio \
		-drive "id=root,file=$work/root.img,format=raw,if=none,readonly=on" -device virtio-blk-pci,drive=root,serial=root \
		-drive "id=scratch,file=$work/scratch.img,format=raw,if=none,cache=unsafe" -device virtio-blk-pci,drive=scratch,serial=scratch \
		-kernel "$kernel"/boot/vmlinuz-* -initrd "$work/initramfs.cpio" \
		-append "${kernel_args[*]} -- ${stages[*]}" </dev/null
}

# run_machine FILE runs the chosen stages, which that file defines.
run_machine() {
	if [ "$(dpkg --print-architecture 2>/dev/null)" != amd64 ]; then
		echo "This test needs Debian on amd64, whose packages it makes the machine from." >&2
		exit 1
	fi
	local package=${VM_KERNEL:-linux-image-cloud-amd64}
	kernel=$PWD/.tools/$package
	install_packages
	[ -d "$kernel" ] || unpack_kernel "$package" "$kernel"
	install scripts/lab/harness.sh "$payload/"
	cp "$1" "$payload/stages.sh"
	echo "$pattern" >"$payload/pattern"
	make_initramfs
	make_root
	boot | sed -u 's/\r$//' | tee "$work/console"
	grep -qx '== All stages passed' "$work/console"
}
