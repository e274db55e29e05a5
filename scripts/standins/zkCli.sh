#!/bin/sh
# The official image has zkCli.sh on its PATH, so the stand-in does too.
exec java org.apache.zookeeper.ZooKeeperMain "$@"
