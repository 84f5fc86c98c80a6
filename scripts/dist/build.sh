#!/usr/bin/env bash
# Usage: build.sh ARCH... Writes a tarball and a .deb for each to bin/dist, after "make build".
set -euo pipefail
cd "$(dirname "$0")/../.."
umask 022
here=scripts/dist out=bin/dist version=${VERSION:-dev}
# Debian's versions begin with a digit.
debian_version=${version#v}
[[ $debian_version == [0-9]*.* ]] || debian_version=0~$debian_version
export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
rm -rf $out
mkdir -p $out

# What every architecture has, below a prefix.
common=$work/common
mkdir -p "$common"/{bin,lib/{cordon,systemd/system,sysusers.d}} \
	"$common"/share/{cordon,doc/cordon,man/man1,bash-completion/completions,zsh/vendor-completions,fish/vendor_completions.d}
ln -s ../lib/cordon/cordon "$common/bin/cordon"
install -m 644 bin/cordon-js.wasm "$common/lib/cordon/"
install -m 644 $here/cordon{,-worker}.service "$common/lib/systemd/system/"
install -m 644 $here/cordon.sysusers "$common/lib/sysusers.d/cordon.conf"
install -m 644 $here/cordon.apparmor "$common/share/cordon/"
cp -r --no-preserve=mode README.md LICENSE docs "$common/share/doc/cordon/"
CGO_ENABLED=0 go run -trimpath ./scripts/manual bin/cordon "$common/share/man/man1"
gzip -9n "$common"/share/man/man1/*
bin/cordon completion bash >"$common/share/bash-completion/completions/cordon"
bin/cordon completion zsh >"$common/share/zsh/vendor-completions/_cordon"
bin/cordon completion fish >"$common/share/fish/vendor_completions.d/cordon.fish"

for arch; do
	root=$work/$arch name=cordon-$version-linux-$arch
	mkdir -p "$root/DEBIAN"
	cp -a "$common" "$root/usr"
	GOARCH=$arch make -s programs VERSION="$version" BIN="$root/usr/lib/cordon"

	install -m 755 $here/{postinst,prerm} "$root/DEBIAN/"
	cat >"$root/DEBIAN/control" <<-EOF
		Package: cordon
		Version: $debian_version
		Architecture: $arch
		Maintainer: The Cordon project
		Installed-Size: $(du -sk "$root/usr" | cut -f1)
		Depends: bash
		Recommends: git, ca-certificates
		Suggests: containerd, mmdebstrap, qemu-system-x86
		Section: admin
		Priority: optional
		Description: sandbox for AI agents' tool calls
		 Cordon runs untrusted commands in namespaces, containers, microVMs or WASM,
		 with a copy-on-write workspace, an egress allowlist and an audit log.
	EOF
	dpkg-deb --root-owner-group -Zgzip -z6 --build "$root" "$out/cordon_${debian_version}_$arch.deb" >/dev/null

	# The tarball is for /usr/local, or for any folder of one's own.
	sed -i 's|=/usr/bin/|=/usr/local/bin/|' "$root/usr/lib/systemd/system/"*.service
	mv "$root/usr" "$work/$name"
	tar -C "$work" --sort=name --owner=0 --group=0 --numeric-owner --mtime="@$SOURCE_DATE_EPOCH" -czf "$out/$name.tar.gz" "$name"
done
(cd $out && sha256sum -- * >"$work/sums" && mv "$work/sums" SHA256SUMS)
ls $out/*
