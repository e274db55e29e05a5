# The keys are the flags of "firn serve"; "firn help serve" lists them all.
# After a change: systemctl restart firn

listen: 127.0.0.1:8080

# The only folder that the service may write to. Keep it across reboots, and never
# copy it to another host: it records what this node has been granted.
data-dir: /var/lib/firn

# With neither zk nor db, IDs are unique on this host only. Give every host of a
# cluster the same store before its first start.
#zk: [zk1:2181, zk2:2181, zk3:2181]
#db: postgres://firn:password@db/firn

# Behind a load balancer: how long to go on serving after "systemctl stop", with
# /readyz failing. Above 50s, raise the unit's TimeoutStopSec too.
#drain: 10s

# Before listening beyond loopback. "firn token new" prints the file's lines,
# and "systemctl reload firn" reads it again.
#tokens-file: /etc/firn/tokens
