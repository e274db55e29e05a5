# shellcheck shell=bash
# Sourced by the scripts of this folder, from this folder. Puts the pinned tools on the PATH.
# shellcheck source=scripts/lib/common.sh
source ../../scripts/lib/common.sh

python3 -c 'import ensurepip' 2>/dev/null || require_packages python3-venv

# A venv works only at its own path and with its own Python, so those count as pins too.
pins=$(pwd -P && python3 --version && cat requirements-dev.txt)
if [[ $pins != "$(cat .venv/pins 2>/dev/null)" ]]; then
	say "installing the tools of requirements-dev.txt"
	python3 -m venv --clear .venv
	.venv/bin/pip install --quiet --disable-pip-version-check --requirement requirements-dev.txt >&2
	echo "$pins" >.venv/pins
fi
PATH=$PWD/.venv/bin:$PATH
