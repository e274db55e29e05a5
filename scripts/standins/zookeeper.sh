#!/usr/bin/env bash
# The entry point of the ZooKeeper stand-in: runs Debian's ZooKeeper by the
# variables, defaults and paths of the official image, as far as
# docker-compose.yml depends on them.
set -euo pipefail

config=/tmp/zoo.cfg
cat >"$config" <<CONFIG
dataDir=/data
dataLogDir=/datalog
tickTime=2000
initLimit=5
syncLimit=2
maxClientCnxns=60
admin.enableServer=${ZOO_ADMINSERVER_ENABLED:-true}
autopurge.purgeInterval=${ZOO_AUTOPURGE_PURGEINTERVAL:-0}
4lw.commands.whitelist=${ZOO_4LW_COMMANDS_WHITELIST:-srvr}
${ZOO_SERVERS// /$'\n'}
CONFIG
[[ -e /data/myid ]] || echo "${ZOO_MY_ID:-1}" >/data/myid

exec java -Xmx128m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 \
	org.apache.zookeeper.server.quorum.QuorumPeerMain "$config"
