package storetest

import (
	"context"
	"net"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

var redisReplication = replication{
	install: func(r *Replica, program string) error { return r.engine.install(r.Database, program) },
	follow: func(r *Replica) error {
		host, port, _ := net.SplitHostPort(r.link.Addr())
		_, err := r.redisCommand("REPLICAOF", host, port)
		return err
	},
	catchUp: func(r *Replica) error {
		primary, err := r.primary.redisInfo()
		if err != nil {
			return err
		}
		written, err := strconv.Atoi(primary["master_repl_offset"])
		if err != nil {
			return err
		}
		return waitFor("the primary's offset", func() (bool, error) {
			info, err := r.redisInfo()
			applied, _ := strconv.Atoi(info["slave_repl_offset"]) // absent until it follows
			// Until its first rewrite has ended, the append-only file lacks what the primary sent.
			durable := info["aof_rewrite_in_progress"] == "0" && info["aof_rewrite_scheduled"] == "0"
			return info["master_link_status"] == "up" && applied >= written && durable, err
		})
	},
	promote: func(r *Replica) error {
		_, err := r.redisCommand("REPLICAOF", "NO", "ONE")
		return err
	},
}

// redisCommand runs one command that answers with text.
func (d *Database) redisCommand(args ...any) (string, error) { return d.redisDo(args...).Text() }

// redisDo runs one command on a connection of its own.
func (d *Database) redisDo(args ...any) *redis.Cmd {
	client := redis.NewClient(&redis.Options{
		Addr: d.Addr(), Password: d.password, Protocol: 2, DisableIdentity: true, ReadTimeout: patience,
	})
	defer client.Close()
	return client.Do(context.Background(), args...)
}

func (d *Database) redisInfo() (map[string]string, error) {
	text, err := d.redisCommand("INFO")
	info := map[string]string{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		info[name] = value
	}
	return info, err
}
