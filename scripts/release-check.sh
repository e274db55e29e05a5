#!/usr/bin/env bash
# Releases a clone of HEAD and checks that two installs of it serve IDs outside
# the checkout: the .deb in a Debian container, and "go install" from a git URL.
# It needs Docker, and also checks the checksums, the unit's commands, a reinstall and a purge.
#
# It does not run systemd, so the unit's sandbox and the restart on upgrade are not covered. Nor does
# it run the macOS binaries, or those of another architecture than the host's.
#
# Usage: scripts/release-check.sh
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source scripts/lib/common.sh
source scripts/lib/docker.sh

version=v0.0.1-check
module=github.com/firn-id/firn
id_count=10000
# Of both the image and the container.
name=firn-release-check-$$-$RANDOM

clean_up() {
	local status=$?
	set +e
	((status == 0)) || tail -n 10 "$dir/serve.log" >&2
	docker rm --force "$name" >/dev/null 2>&1
	docker image rm "$name" >/dev/null 2>&1
	chmod -R u+w "$dir"
	rm -rf "$dir"
	exit "$status"
}

inside() { docker exec --interactive "$name" "$@"; }

as_firn() { docker exec --interactive --user firn "$name" "$@"; }

unit_setting() { inside sed -n "s/^$1=//p" /lib/systemd/system/firn.service; }

is_ready() { as_firn "$1" status >/dev/null 2>&1; }

# start_node COMMAND runs a node as the package's user.
start_node() {
	as_firn sh -c "echo \$\$ >/tmp/pid && exec $1" >"$dir/serve.log" 2>&1 </dev/null &
	node_job=$!
	wait_until 30 is_ready "${1%% *}" || die "'$1' did not become ready"
	node_pid=$(inside cat /tmp/pid)
}

stop_node() {
	inside sh -c "kill $node_pid"
	wait "$node_job" || die "the node exited with code $?"
}

# check_ids BINARY
check_ids() {
	[[ $(as_firn "$1" --version) == *" $version" ]] || die "$1 does not report version $version"
	as_firn "$1" next --count "$id_count" >"$dir/ids"
	(($(sort -u "$dir/ids" | grep -cx '[0-9]\+') == id_count)) || die "$1 did not serve $id_count distinct IDs"
}

check_release() {
	local binary
	git clone --quiet . "$dir/clone"
	git -C "$dir/clone" tag "$version"
	"$dir/clone/scripts/release.sh"
	(cd "$dir/clone/dist" && sha256sum --quiet --check SHA256SUMS)
	for binary in "$dir"/clone/dist/firn_*_{linux,darwin}_{amd64,arm64}; do
		[[ $(go version -m "$binary") == *CGO_ENABLED=0*"GOARCH=${binary##*_}"* ]] ||
			die "${binary##*/} has cgo, or is for another architecture"
	done
	say "ok: four binaries and their checksums"
}

install_package() { inside dpkg --install /tmp/firn.deb >/dev/null; }

check_package() {
	docker cp "$dir/clone/dist/firn_${version#v}_$(go env GOHOSTARCH).deb" "$name:/tmp/firn.deb"
	install_package
	as_firn firn tag create orders --config /etc/firn/firn.yaml
	start_node "$(unit_setting ExecStart)"
	inside env "MAINPID=$node_pid" sh -c "$(unit_setting ExecReload)"
	check_ids /usr/bin/firn
	stop_node
	inside bash -c 'source /usr/share/bash-completion/completions/firn && complete -p firn' >/dev/null
	say "ok: the package's node serves IDs as user firn, survives a reload and stops cleanly"
}

check_unit() {
	local complaints
	if ! command -v systemd-analyze >/dev/null; then
		say "skipped: there is no systemd-analyze to verify the unit"
		return
	fi
	# It wants the command to exist, and exits 0 despite an unknown setting.
	dpkg-deb --extract "$dir/clone/dist/firn_${version#v}_amd64.deb" "$dir/root"
	sed "s|=/usr/bin/firn|=$dir/root/usr/bin/firn|" "$dir/root/lib/systemd/system/firn.service" >"$dir/firn.service"
	complaints=$(systemd-analyze verify "$dir/firn.service" 2>&1) || die "systemd-analyze failed: $complaints"
	[[ $complaints != *firn.service* ]] || die "$complaints"
	say "ok: systemd-analyze accepts the unit"
}

check_upgrade_and_purge() {
	inside sh -c 'echo "drain: 1s" >>/etc/firn/firn.yaml'
	install_package
	inside grep -qx 'drain: 1s' /etc/firn/firn.yaml || die "installing again undid an edit of the config file"
	inside dpkg --purge firn >/dev/null
	inside test ! -e /etc/firn || die "a purge left /etc/firn"
	inside test -s /var/lib/firn/firn.db || die "a purge deleted the embedded store"
	say "ok: installing again keeps the config file, and a purge keeps the store"
}

# The module comes from the clone and its dependencies from the user's cache, into
# a cache of their own, so that no made-up version stays behind.
check_go_install() {
	local downloads
	go -C "$dir/clone" mod download
	downloads=$(go env GOMODCACHE)/cache/download
	git config --file "$dir/gitconfig" "url.file://$dir/clone.insteadOf" "https://$module"
	GIT_CONFIG_GLOBAL=$dir/gitconfig GIT_ALLOW_PROTOCOL=file GOPRIVATE=${module%/*} GONOPROXY=$module \
		GOPROXY=file://$downloads GOSUMDB=off GOMODCACHE=$dir/modules GOBIN=$dir/bin CGO_ENABLED=0 \
		go -C "$dir" install -trimpath "$module/cmd/firn@$version" 2>"$dir/install.log" ||
		die "go install failed: $(tail -n 10 "$dir/install.log")"
	docker cp "$dir/bin/firn" "$name:/opt/firn"
	start_node "/opt/firn serve --data-dir /tmp/data"
	check_ids /opt/firn
	stop_node
	say "ok: the binary from go install serves IDs"
}

require_go
require_packages git
require_docker

dir=$(mktemp -d -t firn-check.XXXXXX)
: >"$dir/serve.log"
trap clean_up EXIT
trap 'exit 1' INT TERM HUP

check_release
import_debian "$name" "$dir"
docker run --detach --network none --name "$name" "$name" sleep 1h >/dev/null
check_package
check_unit
check_upgrade_and_purge
check_go_install
say "passed"
