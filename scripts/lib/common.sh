# shellcheck shell=bash
# Helpers that the scripts source: messages, bounded waits and package installs.

say() { printf '%s: %s\n' "${0##*/}" "$*" >&2; }

die() {
	say "$@"
	exit 1
}

# wait_until SECONDS COMMAND... polls COMMAND, and fails if time runs out first.
wait_until() {
	local deadline=$((SECONDS + $1))
	shift
	until "$@"; do
		((SECONDS < deadline)) || return 1
		sleep 0.2
	done
}

require_go() {
	command -v go >/dev/null || die "go is not on the PATH; install the version that go.mod names, or a later one"
}

as_root() {
	if ((EUID == 0)); then
		"$@"
	else
		command -v sudo >/dev/null || die "this step needs root and there is no sudo; run the script as root"
		sudo "$@"
	fi
}

# The command or absolute path that shows a package to be there, where it is
# not the package's own name.
evidence_of() {
	case $1 in
	debian-archive-keyring) echo /usr/share/keyrings/debian-archive-keyring.gpg ;;
	libc6-dev) echo /usr/include/stdlib.h ;;
	libfaketime) printf '%s\n' /usr/lib/*/faketime/libfaketimeMT.so.1 | tail -n 1 ;;
	mariadb-server) echo /usr/sbin/mariadbd ;;
	nginx-light) echo /usr/sbin/nginx ;;
	pgbouncer) echo /usr/sbin/pgbouncer ;;
	postgresql) printf '%s\n' /usr/lib/postgresql/*/bin/postgres | tail -n 1 ;;
	prometheus) echo promtool ;;
	zookeeper) echo /usr/share/zookeeper/bin/zkCli.sh ;;
	*) echo "$1" ;;
	esac
}

is_installed() {
	local evidence
	evidence=$(evidence_of "$1")
	if [[ $evidence == /* ]]; then
		[[ -e $evidence ]]
	else
		command -v "$evidence" >/dev/null
	fi
}

# require_packages PACKAGE... names the Debian packages that are missing, and installs them.
require_packages() {
	local package missing=()
	for package; do
		is_installed "$package" || missing+=("$package")
	done
	((${#missing[@]} > 0)) || return 0

	command -v apt-get >/dev/null ||
		die "missing Debian packages: ${missing[*]}; there is no apt-get here, so run this on Debian or Ubuntu"
	say "missing ${missing[*]}; installing with apt-get"
	as_root bash "$(dirname "${BASH_SOURCE[0]}")/apt-install.sh" "${missing[@]}" >&2 ||
		die "could not install ${missing[*]}; see apt-get's output above"
}
