#!/usr/bin/env bash
# Builds a release into dist/: static binaries for Linux and macOS, a .deb for
# each Linux architecture, the clients' packages and SHA256SUMS.
# It needs Go, git and dpkg-deb, and replaces dist/. The macOS binaries are not notarised.
#
# Usage: scripts/release.sh [VERSION]    (default: the commit's tag, else its date and hash)
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source scripts/lib/common.sh

# Go and Debian have the same names for these.
architectures=(amd64 arm64)
packaging=scripts/deploy/debian

default_version() {
	local version
	version=$(git describe --tags --exact-match --match 'v[0-9]*' 2>/dev/null) ||
		version=$(TZ=UTC git log -1 --date=format-local:%Y%m%d%H%M%S --abbrev=12 --format=v0.0.0-%cd-%h)
	[[ -z $(git status --porcelain) ]] || version+=+dirty
	echo "$version"
}

# build OS ARCHITECTURE FILE
build() {
	CGO_ENABLED=0 GOOS=$1 GOARCH=$2 go build -trimpath -ldflags "-s -w -X main.version=$version" -o "$3" ./cmd/firn
}

# package ARCHITECTURE BINARY
package() {
	local root=$dir/root-$1
	# To dpkg, 1.0.0~rc1 comes before 1.0.0, and 1.0.0-rc1 after it.
	local debian_version=${number//-/\~}
	install -D -m 755 "$2" "$root/usr/bin/firn"
	install -D -m 644 -t "$root/lib/systemd/system" "$packaging/firn.service"
	install -D -m 644 -t "$root/etc/firn" "$packaging/firn.yaml"
	install -D -m 644 "$dir/completion.bash" "$root/usr/share/bash-completion/completions/firn"
	install -D -m 644 "$dir/completion.zsh" "$root/usr/share/zsh/vendor-completions/_firn"
	install -D -m 644 "$dir/completion.fish" "$root/usr/share/fish/vendor_completions.d/firn.fish"
	install -D -m 755 -t "$root/DEBIAN" "$packaging"/{postinst,prerm,postrm}
	echo /etc/firn/firn.yaml >"$root/DEBIAN/conffiles"
	{
		cat "$packaging/control"
		echo "Version: $debian_version"
		echo "Architecture: $1"
		echo "Installed-Size: $(du -sk --apparent-size "$root" | cut -f 1)"
	} >"$root/DEBIAN/control"
	dpkg-deb --root-owner-group -Zgzip --build "$root" "$dir/dist/firn_${number}_$1.deb" >/dev/null
}

(($# <= 1)) || die "usage: scripts/release.sh [VERSION]"
version=${1:-$(default_version)}
[[ $version =~ ^v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.]+)?$ ]] ||
	die "version '$version': want one such as v1.2.3 or v1.2.3-rc.1"
number=${version#v}
require_go
command -v dpkg-deb >/dev/null || die "dpkg-deb is not on the PATH; run this on Debian or Ubuntu"

# The packages' files carry the commit's time, not the build's.
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}
export SOURCE_DATE_EPOCH
umask 022
dir=$(mktemp -d -t firn-release.XXXXXX)
trap 'rm -rf "$dir"' EXIT

build "$(go env GOHOSTOS)" "$(go env GOHOSTARCH)" "$dir/firn"
for shell in bash zsh fish; do
	"$dir/firn" completion "$shell" >"$dir/completion.$shell"
done

for os in linux darwin; do
	for architecture in "${architectures[@]}"; do
		say "building $version for $os/$architecture"
		binary=$dir/dist/firn_${number}_${os}_$architecture
		build "$os" "$architecture" "$binary"
		[[ $os != linux ]] || package "$architecture" "$binary"
	done
done
for package_client in clients/*/package.sh; do
	say "running $package_client"
	"$package_client" "$dir/dist" "$number" >&2
done
(cd "$dir/dist" && sha256sum firn[-_]* >SHA256SUMS)

rm -rf dist
mv "$dir/dist" dist
printf '%s\n' dist/*
