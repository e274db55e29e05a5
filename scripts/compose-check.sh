#!/usr/bin/env bash
# Builds the Dockerfile, brings docker-compose.yml up and checks the cluster,
# with no container registry: the Go and ZooKeeper images are stand-ins made
# from Debian's packages and the local Go toolchain. The Debian root file system
# stays in ~/.cache/firn for the next run.
#
# It checks that the image builds on scratch; that all six containers get healthy; that each node has a
# worker ID of its own, does not run as root, and keeps that ID across down and up; and that a rolling
# restart of all six fails no call and repeats no ID.
#
# It does not cover the official images or ZooKeeper 3.9, downloading modules during the build, purging
# ZooKeeper's logs, or a container that is killed. The files have been run with docker-compose 1.29.2 and
# Docker 20.10's classic builder, and not with the compose plugin or BuildKit.
#
# Usage: scripts/compose-check.sh
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source scripts/lib/common.sh
source scripts/lib/docker.sh

servers=(zk1 zk2 zk3)
nodes=(firn1 firn2 firn3)
ids_per_node=10000
# "firn next" asks for this many IDs in one call.
ids_per_call=100000
max_calls_per_client=1000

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
	stop_clients 2>/dev/null
	compose down --volumes >"$dir/down.log" 2>&1 || cat "$dir/down.log" >&2
	# The build stage's layers have no name, but inherit the Debian image's label.
	docker image prune --force --filter "label=firn-check=$debian_image" >/dev/null
	docker image rm "$FIRN_IMAGE" "$ZOOKEEPER_IMAGE" "$GO_IMAGE" "$debian_image" >/dev/null 2>&1
	chmod -R u+w "$dir"
	rm -rf "$dir"
	exit "$status"
}

# build_standin NAME IMAGE CONTEXT
build_standin() {
	docker build --quiet --force-rm --build-arg "DEBIAN_IMAGE=$debian_image" \
		--file "scripts/standins/$1.Dockerfile" --tag "$2" "$3" >/dev/null
}

make_standins() {
	say "making the stand-in images"
	import_debian "$debian_image" "$dir"
	build_standin zookeeper "$ZOOKEEPER_IMAGE" scripts/standins

	mkdir "$dir/go"
	nice cp -RL "$(go env GOROOT)" "$dir/go/goroot"
	# The second download picks firn's dependencies out of the user's whole cache.
	go mod download
	GOPROXY=file://$(go env GOMODCACHE)/cache/download GOMODCACHE=$dir/modules nice go mod download
	mv "$dir/modules/cache/download" "$dir/go/modules"
	build_standin go "$GO_IMAGE" "$dir/go"
}

inspect() { docker inspect --format "$2" "$(compose ps --all --quiet "$1")"; }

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

# start_clients runs a "firn next" per node that prefers that node and knows the
# others. Each is held to two calls a second by how fast its output is read.
start_clients() {
	local i urls
	for i in "${!nodes[@]}"; do
		urls=$(printf '%s:8080,' "${nodes[@]:i}" "${nodes[@]:0:i}")
		: >"$dir/${nodes[i]}.calls"
		# With that --dns, the name of a stopped node is not looked up beyond Docker.
		docker run --rm --name "$project-client-${nodes[i]}" --network "${project}_default" \
			--dns 127.0.0.1 --log-driver none --no-healthcheck \
			"$FIRN_IMAGE" next --url "${urls%,}" --count $((ids_per_call * max_calls_per_client)) |
			CALLS=$dir/${nodes[i]}.calls split --lines "$ids_per_call" \
				--filter "cat && echo >>\"\$CALLS\" && sleep 0.5" >"$dir/${nodes[i]}.load" &
	done
}

stop_clients() {
	docker rm --force "${nodes[@]/#/$project-client-}" >/dev/null
	wait
}

calls_of() { wc -l <"$dir/$1.calls"; }

has_made_calls() { (($(calls_of "$1") >= $2)); }

# await_calls WHEN waits until every client has made new calls. "firn next" exits
# at its first failed call, so one that goes on has had none. Pipes hold up to
# three answers from before.
await_calls() {
	local node
	local -A goal
	for node in "${nodes[@]}"; do
		goal[$node]=$(($(calls_of "$node") + 5))
	done
	for node in "${nodes[@]}"; do
		wait_until 60 has_made_calls "$node" "${goal[$node]}" || die "the client that prefers $node stopped $1"
	done
}

is_connected() { [[ $(get "$1" /status) == *'"storeConnected":true'* ]]; }

check_rolling_restart() {
	local service node
	start_clients
	await_calls "before any restart"
	for service in "${nodes[@]}" "${servers[@]}"; do
		compose stop "$service"
		[[ $service == zk* || $(inspect "$service" '{{.State.ExitCode}}') == 0 ]] || die "$service did not stop cleanly"
		await_calls "while $service was down"
		docker start "$(compose ps --all --quiet "$service")" >/dev/null
		await_healthy "$service"
	done
	for node in "${nodes[@]}"; do
		wait_until 60 is_connected "$node" || die "$node did not reconnect to ZooKeeper"
	done
	await_calls "after the last restart"
	stop_clients

	# A client's last line may be cut short.
	head --quiet --lines -1 "$dir"/*.load |
		docker run --rm --interactive --network none --no-healthcheck "$FIRN_IMAGE" verify ||
		die "the IDs of the rolling restart did not pass firn verify"
	say "ok: a rolling restart of all six failed none of $(cat "$dir"/*.calls | wc -l) calls and repeated no ID"
}

require_go
require_packages curl
require_docker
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
check_rolling_restart
say "passed"
