#!/usr/bin/env bash
# Runs a real ZooKeeper and three firn nodes on loopback until Ctrl-C, then
# removes all that it made.
#
# Usage: scripts/cluster.sh [firn serve flags]    e.g. --on-rollback reject
# Ports: ZK_PORT (2181), FIRN1_PORT (8081), FIRN2_PORT (8082), FIRN3_PORT (8083)
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source scripts/lib/common.sh

: "${ZK_PORT:=2181}" "${FIRN1_PORT:=8081}" "${FIRN2_PORT:=8082}" "${FIRN3_PORT:=8083}"
nodes=(firn1 firn2 firn3)
declare -A port=([firn1]=$FIRN1_PORT [firn2]=$FIRN2_PORT [firn3]=$FIRN3_PORT)
declare -A pid=()
zk_address=127.0.0.1:$ZK_PORT
zk_cli=(/usr/share/zookeeper/bin/zkCli.sh -server "$zk_address")
records=${FIRN_ZK_ROOT:-/snowflake}/forever

check_ports() {
	local variable number
	local -A taken_by=()
	for variable in ZK_PORT FIRN1_PORT FIRN2_PORT FIRN3_PORT; do
		number=${!variable}
		if [[ ! $number =~ ^[1-9][0-9]{0,4}$ ]] || ((number > 65535)); then
			die "$variable is '$number'; set it to a port from 1 to 65535"
		fi
		[[ -z ${taken_by[$number]:-} ]] ||
			die "${taken_by[$number]} and $variable are both $number; give each a port of its own"
		taken_by[$number]=$variable
		if (: <>"/dev/tcp/127.0.0.1/$number") 2>/dev/null; then
			die "port $number is busy; stop what listens there, or set $variable to a free port"
		fi
	done
}

# Asks the shell's job table, since the ID of a process that ended may be reused.
has_ended() { ! grep -qx "${pid[$1]:-none}" <<<"$(jobs -rp && jobs -sp)"; }

stop() {
	local name
	for name; do
		has_ended "$name" || kill "${pid[$name]}" 2>/dev/null || true
	done
	for name; do
		wait_until 10 has_ended "$name" || kill -KILL "${pid[$name]}" || true
	done
}

clean_up() {
	trap '' INT TERM HUP
	# Nodes first, so that they can hand their worker IDs back.
	stop "${nodes[@]}"
	stop zookeeper
	wait
	rm -rf "$dir"
}

start() {
	local name=$1
	shift
	"$@" >"$dir/$name.log" 2>&1 &
	pid[$name]=$!
}

ready_or_ended() { has_ended "$1" || "${@:2}"; }

# await NAME CHECK... waits for CHECK to pass, and shows NAME's log if it never does.
await() {
	if ! wait_until 60 ready_or_ended "$@" || has_ended "$1"; then
		tail -n 20 "$dir/$1.log" >&2
		die "$1 did not become ready; its log is above"
	fi
}

# The port opens before the server can serve; only "Mode:" says that it does.
zookeeper_serves() {
	(exec 3<>"/dev/tcp/127.0.0.1/$ZK_PORT" && echo srvr >&3 && timeout 2 grep -q '^Mode:' <&3) 2>/dev/null
}

node_serves() { "$dir/firn" status --url "http://127.0.0.1:${port[$1]}" >/dev/null 2>&1; }

start_zookeeper() {
	cat >"$dir/zoo.cfg" <<-CONFIG
		tickTime=2000
		dataDir=$dir/zookeeper
		clientPortAddress=127.0.0.1
		clientPort=$ZK_PORT
		admin.enableServer=false
		4lw.commands.whitelist=srvr
	CONFIG
	start zookeeper java -Xmx128m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 \
		-cp /usr/share/java/zookeeper.jar:/usr/share/java/slf4j-simple.jar \
		org.apache.zookeeper.server.quorum.QuorumPeerMain "$dir/zoo.cfg"
}

print_guide() {
	local node record
	record=$("${zk_cli[@]}" ls "$records" 2>/dev/null | grep -om 1 '^\[[^],]\+') ||
		die "the nodes are up, but zkCli finds no record under $records; to move the root, set FIRN_ZK_ROOT"

	printf '\nThe cluster is up. Logs and data are in %s\n\n' "$dir"
	printf '  %-10s %-23s pid %s\n' zookeeper "$zk_address" "${pid[zookeeper]}"
	for node in "${nodes[@]}"; do
		printf '  %-10s %-23s pid %s\n' "$node" "http://127.0.0.1:${port[$node]}" "${pid[$node]}"
	done
	cat <<-GUIDE

		Try these in another terminal:

		  curl http://127.0.0.1:$FIRN1_PORT/id
		  curl 'http://127.0.0.1:$FIRN2_PORT/ids?count=5'
		  curl http://127.0.0.1:$FIRN3_PORT/status
		  ${zk_cli[*]} ls $records
		  ${zk_cli[*]} get $records/${record#[}

		Ctrl-C stops everything and deletes the data.
	GUIDE
}

check_ports
require_go
require_packages zookeeper

dir=$(mktemp -d -t firn-cluster.XXXXXX)
trap clean_up EXIT
trap 'exit 0' INT TERM HUP

say "building firn and starting ZooKeeper"
start_zookeeper
go build -o "$dir/firn" ./cmd/firn
await zookeeper zookeeper_serves

# One at a time, so that each node gets the same worker ID on every run.
for node in "${nodes[@]}"; do
	start "$node" "$dir/firn" serve --zk "$zk_address" --name "$node" \
		--listen "127.0.0.1:${port[$node]}" --data-dir "$dir/$node" "$@"
	await "$node" node_serves "$node"
done
print_guide

# Killing a process to see what the others do is no reason to stop.
wait
say "every process has ended"
