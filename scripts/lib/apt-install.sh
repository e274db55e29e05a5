#!/usr/bin/env bash
# Installs Debian packages, as root, without starting the services they bring:
# firn's scripts and tests start servers of their own.
#
# Usage: apt-install.sh PACKAGE...
set -euo pipefail

# Packages ask this hook before starting a service, and 101 means no. A policy
# that the machine has already is its owner's, and stays in force.
policy=/usr/sbin/policy-rc.d
if [[ ! -e $policy && ! -L $policy ]]; then
	trap 'rm -f "$policy"' EXIT
	printf '#!/bin/sh\nexit 101\n' >"$policy"
	chmod 755 "$policy"
fi

export DEBIAN_FRONTEND=noninteractive
# One unreachable third-party source fails the update, yet harms no install.
apt-get -qq update || echo "apt-get update failed; trying with the lists at hand" >&2
apt-get -qq -o DPkg::Lock::Timeout=120 install --no-install-recommends "$@" </dev/null
