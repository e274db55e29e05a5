#!/usr/bin/env bash
# Builds the Dockerfile, brings docker-compose.yml up and checks the cluster,
# with no container registry: the Go and ZooKeeper images are stand-ins made
# from Debian's packages and the local Go toolchain. docs/deploying.md says
# what that proves and what it does not.
#
# Usage: scripts/compose-check.sh
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source scripts/lib/common.sh

servers=(zk1 zk2 zk3)
nodes=(firn1 firn2 firn3)
ids_per_node=10000

# Names and ports of this run alone, so that it can run beside a real cluster.
project=firn-check-$$-$RANDOM
debian_image=$project-debian
export GO_IMAGE=$project-go ZOOKEEPER_IMAGE=$project-zookeeper FIRN_IMAGE=$project-firn RUNTIME_IMAGE=scratch
export FIRN1_PORT=0 FIRN2_PORT=0 FIRN3_PORT=0

compose() { "${compose_command[@]}" --file docker-compose.yml --project-name "$project" "$@"; }

clean_up() {
	local status=$?
	set +e
	((status == 0)) || compose logs --tail 10 >&2
	say "cleaning up"
	compose down --volumes >"$dir/down.log" 2>&1 || cat "$dir/down.log" >&2
	# The build stage's layers have no name, but inherit the Debian image's label.
	docker image prune --force --filter "label=firn-check=$project" >/dev/null
	docker image rm "$FIRN_IMAGE" "$ZOOKEEPER_IMAGE" "$GO_IMAGE" "$debian_image" >/dev/null 2>&1
	chmod -R u+w "$dir"
	rm -rf "$dir"
	exit "$status"
}

# Prints the path of a Debian root file system with ZooKeeper's jars. It takes
# minutes to make, so it is kept between runs.
debian_root() {
	local archive=${XDG_CACHE_HOME:-$HOME/.cache}/firn/bookworm-zookeeper.tar
	if [[ ! -f $archive ]]; then
		require_packages mmdebstrap debian-archive-keyring
		say "making $archive"
		as_root nice mmdebstrap --quiet --variant=apt \
			--include=ca-certificates,default-jre-headless,libzookeeper-java bookworm - >"$dir/debian.tar"
		mkdir -p "${archive%/*}"
		mv "$dir/debian.tar" "$archive"
	fi
	echo "$archive"
}

# build_standin NAME IMAGE CONTEXT
build_standin() {
	docker build --quiet --force-rm --build-arg "DEBIAN_IMAGE=$debian_image" \
		--file "scripts/standins/$1.Dockerfile" --tag "$2" "$3" >/dev/null
}

make_standins() {
	local archive
	archive=$(debian_root)
	say "making the stand-in images"
	docker import --change "LABEL firn-check=$project" "$archive" "$debian_image" >/dev/null
	build_standin zookeeper "$ZOOKEEPER_IMAGE" scripts/standins

	mkdir "$dir/go"
	nice cp -RL "$(go env GOROOT)" "$dir/go/goroot"
	# The second download picks firn's dependencies out of the user's whole cache.
	go mod download
	GOPROXY=file://$(go env GOMODCACHE)/cache/download GOMODCACHE=$dir/modules nice go mod download
	mv "$dir/modules/cache/download" "$dir/go/modules"
	build_standin go "$GO_IMAGE" "$dir/go"
}

inspect() { docker inspect --format "$2" "$(compose ps --quiet "$1")"; }

is_healthy() { [[ $(inspect "$1" '{{.State.Health.Status}}') == healthy ]]; }

await_healthy() {
	local service
	for service; do
		wait_until 120 is_healthy "$service" || die "$service did not become healthy"
	done
}

# get NODE PATH asks through the published port, as a user on the host would.
get() {
	local address
	address=$(compose port "$1" 8080)
	[[ $address == 127.0.0.1:* ]] || die "$1 is published on '$address', not on 127.0.0.1"
	curl --fail --silent --show-error --noproxy '*' --max-time 10 "http://$address$2"
}

# worker_of NODE prints the worker ID inside a fresh ID, decoded by the image's own binary.
worker_of() {
	compose exec -T "$1" firn decode --json "$(get "$1" /id)" | grep -oP '"worker":\K\d+'
}

check_ids() {
	local node distinct
	for node in "${nodes[@]}"; do
		get "$node" "/ids?count=$ids_per_node" >>"$dir/ids"
		worker[$node]=$(worker_of "$node")
	done
	distinct=$(sort -u "$dir/ids" | grep -cx '[0-9]\+')
	((distinct == ids_per_node * ${#nodes[@]})) || die "only $distinct of the IDs are distinct"
	(($(printf '%s\n' "${worker[@]}" | sort -u | wc -l) == ${#nodes[@]})) ||
		die "nodes share a worker ID: ${worker[*]}"
	say "ok: $distinct distinct IDs from workers ${worker[*]}"
}

check_records() {
	local node listing
	listing=$(compose exec -T zk1 zkCli.sh ls /snowflake/forever 2>/dev/null)
	for node in "${nodes[@]}"; do
		[[ $listing == *"$node:8080-"* ]] || die "zkCli lists no record of $node: $listing"
	done
	say "ok: zkCli lists every node's records"
}

# A node that cannot write its journal serves all the same, so health proves nothing here.
check_users_and_volumes() {
	local node container uid
	for node in "${nodes[@]}"; do
		container=$(compose ps --quiet "$node")
		uid=$(docker top "$container" -o pid,uid | awk 'NR == 2 { print $2 }')
		((uid > 0)) || die "$node runs as root"
		docker cp "$container:/data" - | tar --list | grep '[^/]$' >/dev/null ||
			die "$node wrote no file to /data"
	done
	say "ok: the nodes run as user $uid and write to their volumes"
}

check_recreation() {
	local node
	compose down
	compose up --detach --no-build
	await_healthy "${servers[@]}" "${nodes[@]}"
	for node in "${nodes[@]}"; do
		[[ $(worker_of "$node") == "${worker[$node]}" ]] ||
			die "$node did not keep worker ID ${worker[$node]} across down and up"
	done
	say "ok: the nodes kept their worker IDs across down and up"
}

require_go
require_packages curl
docker info >/dev/null 2>&1 || die "cannot reach Docker; install it, start it, and join the docker group"
if docker compose version >/dev/null 2>&1; then
	compose_command=(docker compose)
elif command -v docker-compose >/dev/null; then
	compose_command=(docker-compose)
else
	die "Compose is missing; install Docker's compose plugin or docker-compose"
fi

shopt -s inherit_errexit
dir=$(mktemp -d -t firn-check.XXXXXX)
trap clean_up EXIT
trap 'exit 1' INT TERM HUP

make_standins
compose build --force-rm
compose up --detach --no-build
await_healthy "${servers[@]}" "${nodes[@]}"
say "ok: all six containers are healthy; the image has $(docker image inspect --format '{{.Size}}' "$FIRN_IMAGE") bytes"

declare -A worker
check_ids
check_records
check_users_and_volumes
check_recreation
say "passed"
