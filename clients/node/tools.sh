# shellcheck shell=bash
# Sourced by the scripts of this folder, from this folder. Puts the pinned tools on the PATH.
# shellcheck source=scripts/lib/common.sh
source ../../scripts/lib/common.sh

command -v node >/dev/null || require_packages nodejs
require_packages npm

if ! cmp -s package-lock.json node_modules/.pins; then
	say "installing the tools of package-lock.json"
	npm ci --ignore-scripts --loglevel=error >&2
	# Go's tools walk into this folder, and one of eslint's dependencies ships Go code.
	find node_modules -name '*.go' -type f -delete
	cp package-lock.json node_modules/.pins
fi
PATH=$PWD/node_modules/.bin:$PATH
