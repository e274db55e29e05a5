package flags

import (
	"crypto/tls"
	"errors"
	"fmt"
	"strings"

	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/cmd/firn/internal/textfile"
	"github.com/firn-id/firn/coordinator/zkstore"
)

const defaultZKRoot = "/snowflake"

// ZooKeeper declares its flags with a prefix before their names: none, or "to-" for the target of a move.
func ZooKeeper(prefix string) []cli.Flag {
	zk := prefix + "zk"
	return []cli.Flag{
		cli.ValueFlag(zk, "", "ZooKeeper's `SERVERS`: host:port,... with an optional /chroot"),
		cli.ValueFlag(zk+"-root", defaultZKRoot, "the `PATH` of the cluster in ZooKeeper"),
		cli.ValueFlag(zk+"-auth-file", "", "a `FILE` with user:password for ZooKeeper's digest authentication"),
		cli.SwitchFlag(zk+"-tls", "reach ZooKeeper over TLS; the three flags below imply it"),
		cli.ValueFlag(zk+"-tls-ca", "the system's", "a PEM `FILE` of the authorities that sign ZooKeeper's certificates"),
		cli.ValueFlag(zk+"-tls-cert", "", "a PEM `FILE` with a client certificate for ZooKeeper"),
		cli.ValueFlag(zk+"-tls-key", "", "a PEM `FILE` with the key of --"+zk+"-tls-cert"),
	}
}

// ReadZooKeeper returns a valid config, which has no servers without --zk. The prefix is that of [ZooKeeper].
func ReadZooKeeper(c *cli.Context, prefix string) zkstore.Config {
	zk := prefix + "zk"
	if !c.IsSet(zk) {
		for _, flag := range ZooKeeper(prefix) {
			if name := flag.Names()[0]; c.IsSet(name) && (cli.TakesValue(flag) || c.Bool(name)) {
				c.Refuse(fmt.Errorf("%s needs --%s: give ZooKeeper's servers too", c.Source(name), zk))
			}
		}
		return zkstore.Config{}
	}
	config := zkstore.Config{
		Servers: cli.Read(c, zk, "", cli.ParseText),
		Root:    cli.Read(c, zk+"-root", defaultZKRoot, cli.ParseText),
		Auth:    cli.Read(c, zk+"-auth-file", "", loadZKAuth),
		TLS:     readZooKeeperTLS(c, zk+"-tls"),
	}
	c.Refuse(checkZK(config))
	return config
}

func readZooKeeperTLS(c *cli.Context, flag string) *tls.Config {
	hasFiles := givenTLSFile(c, flag) != ""
	if !c.Bool(flag) && (c.IsSet(flag) || !hasFiles) {
		if hasFiles {
			c.Refuse(fmt.Errorf("--%s is false, but one of --%[1]s-ca, --%[1]s-cert and --%[1]s-key is given: leave out one or the other", flag))
		}
		return nil
	}
	return readStoreTLS(c, flag)
}

func loadZKAuth(path string) (string, error) {
	text, err := textfile.ReadSmall(path)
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
