package storetest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// ErrNotInstalled means that this machine lacks the server.
var ErrNotInstalled = errors.New("not installed: run scripts/test.sh, which installs it")

const (
	zooKeeperJar = "/usr/share/java/zookeeper.jar"
	// portsPerServer counts the client, quorum and election ports.
	portsPerServer = 3
)

// ZooKeeper is a standalone server or an ensemble, run from Debian's zookeeper package.
type ZooKeeper struct {
	Servers []*Server
	TLS     *ZooKeeperTLS // nil unless it is from NewTLSZooKeeper
	dir     string
}

// StartZooKeeper starts size servers on free loopback ports and waits until all of them serve.
// They end with Close, or with this process.
func StartZooKeeper(size int) (*ZooKeeper, error) { return startZooKeeper(size, false) }

func startZooKeeper(size int, withTLS bool) (*ZooKeeper, error) {
	if size < 1 || size > 9 {
		return nil, fmt.Errorf("an ensemble has 1 to 9 servers, not %d", size)
	}
	_, noJar := os.Stat(zooKeeperJar)
	if _, noJava := exec.LookPath("java"); noJar != nil || noJava != nil {
		return nil, fmt.Errorf("ZooKeeper is %w", ErrNotInstalled)
	}
	for attempt := 1; ; attempt++ {
		dir, err := os.MkdirTemp("", "firn-zookeeper-")
		if err != nil {
			return nil, err
		}
		z := &ZooKeeper{dir: dir}
		if err = z.configure(size, withTLS); err == nil {
			err = z.Start()
		}
		if err == nil {
			return z, nil
		}
		// A server exits when someone took its port since it was found free.
		if err = errors.Join(err, z.Close()); !errors.Is(err, errExited) || attempt == 3 {
			return nil, err
		}
	}
}

func (z *ZooKeeper) configure(size int, withTLS bool) error {
	ports, err := freePorts(size*portsPerServer + 1) // the last is for TLS
	if err != nil {
		return err
	}
	shared := "tickTime=200\ninitLimit=50\nsyncLimit=10\nmaxSessionTimeout=60000\nmaxClientCnxns=0\n" +
		"clientPortAddress=127.0.0.1\n4lw.commands.whitelist=srvr,conf\n"
	if withTLS {
		lines, err := z.configureTLS(ports[len(ports)-1])
		if err != nil {
			return err
		}
		shared += lines
	}
	if size > 1 {
		for i := range size {
			shared += fmt.Sprintf("server.%d=%s:%d\n", i+1, loopback(ports[size+i]), ports[2*size+i])
		}
	}
	for i := range size {
		id := strconv.Itoa(i + 1)
		s := &Server{addr: loopback(ports[i]), dir: filepath.Join(z.dir, id)}
		config := fmt.Sprintf("%sclientPort=%d\ndataDir=%s\n", shared, ports[i], s.dir)
		if err := errors.Join(
			os.Mkdir(s.dir, 0o700),
			os.WriteFile(filepath.Join(s.dir, "myid"), []byte(id), 0o600),
			os.WriteFile(filepath.Join(s.dir, "zoo.cfg"), []byte(config), 0o600),
		); err != nil {
			return err
		}
		z.Servers = append(z.Servers, s)
	}
	return nil
}

// Addr lists the servers as "host:port,...".
func (z *ZooKeeper) Addr() string {
	addrs := make([]string, len(z.Servers))
	for i, s := range z.Servers {
		addrs[i] = s.addr
	}
	return strings.Join(addrs, ",")
}

// Start starts every server that is not running, and waits until all of them serve.
func (z *ZooKeeper) Start() error {
	for _, s := range z.Servers {
		if err := s.launch(); err != nil {
			return err
		}
	}
	for _, s := range z.Servers {
		if err := s.await(s.serving); err != nil {
			return err
		}
	}
	return nil
}

// Kill kills every server, keeping its data.
func (z *ZooKeeper) Kill() {
	for _, s := range z.Servers {
		s.Kill()
	}
}

// Leader waits for a server that leads, or is standalone, and returns it.
func (z *ZooKeeper) Leader() (*Server, error) {
	var leader *Server
	err := waitFor("a ZooKeeper leader", func() (bool, error) {
		for _, s := range z.Servers {
			if state := s.ask("srvr"); strings.Contains(state, "Mode: leader") || strings.Contains(state, "Mode: standalone") {
				leader = s
				return true, nil
			}
		}
		return false, nil
	})
	return leader, err
}

// Close kills the servers and removes their data.
func (z *ZooKeeper) Close() error {
	z.Kill()
	return os.RemoveAll(z.dir)
}
