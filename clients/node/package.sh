#!/usr/bin/env bash
# Builds the Node client's npm tarball.
#
# Usage: package.sh OUT_DIR VERSION    e.g. package.sh dist 1.2.3-rc.1
set -euo pipefail
caller=$PWD
cd "$(dirname "${BASH_SOURCE[0]}")"
# shellcheck source=clients/node/tools.sh
source tools.sh

(($# == 2)) || die "usage: package.sh OUT_DIR VERSION"
[[ $2 =~ ^[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.]+)?$ ]] ||
	die "version '$2': want one such as 1.2.3 or 1.2.3-rc.1"
# npm ignores what follows a plus, so it would take 1.2.3+dirty for 1.2.3.
version=${2/+/-}
out=$(cd "$caller" && mkdir -p "$1" && cd "$1" && pwd)
dir=$(mktemp -d -t firn-npm.XXXXXX)
trap 'rm -rf "$dir"' EXIT

tsc --noCheck --outDir "$dir/build" # lint.sh checks the types
cp README.md "$dir"
sed "s/\"version\": .*/\"version\": \"$version\",/" package.json >"$dir/package.json"
cd "$dir"
tarball=$(npm pack --loglevel=error --no-update-notifier --pack-destination "$out")
echo "$out/$tarball"
