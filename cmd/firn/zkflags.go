package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/firn-id/firn/coordinator/zkstore"
)

const defaultZKRoot = "/snowflake"

// zooKeeperFlags returns the flags with a prefix before their names: none, or "to-" for the target of a move.
func zooKeeperFlags(prefix string) []cli.Flag {
	zk := prefix + "zk"
	return []cli.Flag{
		valueFlag(zk, "", "ZooKeeper's `SERVERS`: host:port,... with an optional /chroot"),
		valueFlag(zk+"-root", defaultZKRoot, "the `PATH` of the cluster in ZooKeeper"),
		valueFlag(zk+"-auth-file", "", "a `FILE` with user:password for ZooKeeper's digest authentication"),
		switchFlag(zk+"-tls", "reach ZooKeeper over TLS; the three flags below imply it"),
		valueFlag(zk+"-tls-ca", "the system's", "a PEM `FILE` of the authorities that sign ZooKeeper's certificates"),
		valueFlag(zk+"-tls-cert", "", "a PEM `FILE` with a client certificate for ZooKeeper"),
		valueFlag(zk+"-tls-key", "", "a PEM `FILE` with the key of --"+zk+"-tls-cert"),
	}
}

// zooKeeper returns a valid config, which has no servers without --zk. The prefix is that of zooKeeperFlags.
func (r *flagReader) zooKeeper(prefix string) zkstore.Config {
	zk := prefix + "zk"
	if !r.IsSet(zk) {
		for _, flag := range zooKeeperFlags(prefix) {
			if name := flag.Names()[0]; r.IsSet(name) && (takesValue(flag) || r.Bool(name)) {
				r.refuse(fmt.Errorf("%s needs --%s: give ZooKeeper's servers too", r.source(name), zk))
			}
		}
		return zkstore.Config{}
	}
	config := zkstore.Config{
		Servers: read(r, zk, "", parseText),
		Root:    read(r, zk+"-root", defaultZKRoot, parseText),
		Auth:    read(r, zk+"-auth-file", "", loadZKAuth),
		TLS:     r.zooKeeperTLS(zk + "-tls"),
	}
	r.refuse(checkZK(config))
	return config
}

func (r *flagReader) zooKeeperTLS(flag string) *tls.Config {
	hasFiles := slices.ContainsFunc([]string{flag + "-ca", flag + "-cert", flag + "-key"}, r.IsSet)
	if !r.Bool(flag) && (r.IsSet(flag) || !hasFiles) {
		if hasFiles {
			r.refuse(fmt.Errorf("--%s is false, but one of --%[1]s-ca, --%[1]s-cert and --%[1]s-key is given: leave out one or the other", flag))
		}
		return nil
	}
	config := r.clientTLS(flag + "-ca")
	if pair := r.keyPair(flag); pair != nil {
		config.Certificates = []tls.Certificate{*pair.current.Load()}
	}
	return config
}

func loadZKAuth(path string) (string, error) {
	text, err := readSettingsFile(path)
	if err != nil {
		return "", err
	}
	text = strings.TrimSpace(text)
	if user, password, _ := strings.Cut(text, ":"); user == "" || password == "" || strings.Contains(text, "\n") {
		return "", errors.New("want a file with the one line user:password")
	}
	return text, nil
}

// checkZK relies on Open, which checks the config and connects to nothing.
func checkZK(config zkstore.Config) error {
	store, err := zkstore.Open(config)
	if err != nil {
		return err
	}
	return store.Close()
}
