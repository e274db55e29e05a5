#!/usr/bin/env bash
# Builds the Python client's wheel.
#
# Usage: package.sh OUT_DIR VERSION    e.g. package.sh dist 1.2.3-rc.1
set -euo pipefail
caller=$PWD
cd "$(dirname "${BASH_SOURCE[0]}")"
# shellcheck source=clients/python/tools.sh
source tools.sh

# python_version VERSION prints it as PEP 440 allows. What has no place there goes after the plus.
python_version() {
	[[ $1 =~ ^([0-9]+\.[0-9]+\.[0-9]+)(-([0-9A-Za-z.-]+))?(\+([0-9A-Za-z.]+))?$ ]] ||
		die "version '$1': want one such as 1.2.3 or 1.2.3-rc.1"
	local public=${BASH_REMATCH[1]} prerelease=${BASH_REMATCH[3]} label=${BASH_REMATCH[5]}
	if [[ $prerelease =~ ^(alpha|beta|rc)\.?([0-9]+)$ ]]; then
		public+=${BASH_REMATCH[1]}${BASH_REMATCH[2]}
	elif [[ $prerelease =~ ^([0-9]{14})-([0-9a-f]+)$ ]]; then
		public+=.dev${BASH_REMATCH[1]}
		label=g${BASH_REMATCH[2]}${label:+.$label}
	elif [[ -n $prerelease ]]; then
		public+=.dev0
		label=$prerelease${label:+.$label}
	fi
	echo "$public${label:++$label}"
}

(($# == 2)) || die "usage: package.sh OUT_DIR VERSION"
version=$(python_version "$2")
out=$(cd "$caller" && mkdir -p "$1" && cd "$1" && pwd)
dir=$(mktemp -d -t firn-wheel.XXXXXX)
trap 'rm -rf "$dir"' EXIT

cp -R README.md src "$dir"
sed "s/^version = .*/version = \"$version\"/" pyproject.toml >"$dir/pyproject.toml"
cd "$dir"
wheel=$(python -c 'import sys, flit_core.buildapi as flit; print(flit.build_wheel(sys.argv[1]))' "$out")
echo "$out/$wheel"
