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

func zooKeeperFlags() []cli.Flag {
	return []cli.Flag{
		valueFlag("zk", "", "ZooKeeper's `SERVERS`: host:port,... with an optional /chroot"),
		valueFlag("zk-root", defaultZKRoot, "the `PATH` of the cluster in ZooKeeper"),
		valueFlag("zk-auth-file", "", "a `FILE` with user:password for ZooKeeper's digest authentication"),
		switchFlag("zk-tls", "reach ZooKeeper over TLS; the three flags below imply it"),
		valueFlag("zk-tls-ca", "the system's", "a PEM `FILE` of the authorities that sign ZooKeeper's certificates"),
		valueFlag("zk-tls-cert", "", "a PEM `FILE` with a client certificate for ZooKeeper"),
		valueFlag("zk-tls-key", "", "a PEM `FILE` with the key of --zk-tls-cert"),
	}
}

// zooKeeper returns a valid config, which has no servers without --zk.
func (r *flagReader) zooKeeper() zkstore.Config {
	if !r.IsSet("zk") {
		for _, flag := range zooKeeperFlags() {
			if name := flag.Names()[0]; r.IsSet(name) && (takesValue(flag) || r.Bool(name)) {
				r.refuse(fmt.Errorf("%s needs --zk: give ZooKeeper's servers too", r.source(name)))
			}
		}
		return zkstore.Config{}
	}
	config := zkstore.Config{
		Servers: read(r, "zk", "", parseText),
		Root:    read(r, "zk-root", defaultZKRoot, parseText),
		Auth:    read(r, "zk-auth-file", "", loadZKAuth),
		TLS:     r.zooKeeperTLS(),
	}
	r.refuse(checkZK(config))
	return config
}

func (r *flagReader) zooKeeperTLS() *tls.Config {
	hasFiles := slices.ContainsFunc([]string{"zk-tls-ca", "zk-tls-cert", "zk-tls-key"}, r.IsSet)
	if !r.Bool("zk-tls") && (r.IsSet("zk-tls") || !hasFiles) {
		if hasFiles {
			r.refuse(errors.New("--zk-tls is false, but one of --zk-tls-ca, --zk-tls-cert and --zk-tls-key is given: leave out one or the other"))
		}
		return nil
	}
	config := r.clientTLS("zk-tls-ca")
	if pair := r.keyPair("zk-tls"); pair != nil {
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
