package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

var errExited = errors.New("exited while starting")

// Server is one ZooKeeper process. It keeps its port and data from one Start to the next. Only
// Addr, CLI and Script are safe for concurrent use.
type Server struct {
	addr    string
	dir     string
	process *process
}

// Addr is the server's "host:port" for clients.
func (s *Server) Addr() string { return s.addr }

// Start starts the server unless it is running. It waits until a standalone server serves, and
// until a member of an ensemble listens; [ZooKeeper.Start] also waits for the quorum.
func (s *Server) Start() error {
	if err := s.launch(); err != nil {
		return err
	}
	config, err := os.ReadFile(filepath.Join(s.dir, "zoo.cfg"))
	if err != nil {
		return err
	}
	if bytes.Contains(config, []byte("\nserver.1=")) {
		return s.await(func() bool { return s.ask("srvr") != "" })
	}
	return s.await(s.serving)
}

// Stop ends the server with SIGTERM and waits for its exit.
func (s *Server) Stop() { s.end(syscall.SIGTERM) }

// Kill ends the server with SIGKILL and waits for its exit.
func (s *Server) Kill() { s.end(os.Kill) }

// Freeze suspends the server: its connections stay open and new ones are accepted, unanswered.
func (s *Server) Freeze() error { return s.process.freeze() }

// Thaw undoes Freeze.
func (s *Server) Thaw() error { return s.process.cmd.Process.Signal(thawSignal) }

// Wipe kills the server and deletes its data. Start brings it back empty.
func (s *Server) Wipe() error {
	s.Kill()
	return os.RemoveAll(s.dataDir())
}

// Backup copies the data aside, replacing any earlier copy. The server may be running: the copy
// then has at least the writes that it had logged before the call.
func (s *Server) Backup() error { return replaceDir(s.backupDir(), s.dataDir()) }

// Restore kills the server and puts back the data of the last Backup. Start brings it back.
func (s *Server) Restore() error {
	s.Kill()
	return replaceDir(s.dataDir(), s.backupDir())
}

// CLI runs one zkCli command, such as CLI("get", "/snowflake/config"), and returns what it printed
// after connecting.
func (s *Server) CLI(args ...string) (string, error) { return s.zkCli(nil, args) }

// Script is CLI for several commands, one a line, in one session. Only a failure of the last one is
// an error.
func (s *Server) Script(lines string) (string, error) { return s.zkCli(strings.NewReader(lines), nil) }

func (s *Server) zkCli(input io.Reader, args []string) (string, error) {
	var output bytes.Buffer
	cmd := java("slf4j-nop.jar", append([]string{"org.apache.zookeeper.ZooKeeperMain", "-server", s.addr}, args...)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = input, &output, &output
	p, err := startProcess(cmd)
	if err != nil {
		return "", err
	}
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.end(os.Kill)
	}
	var kept strings.Builder
	for line := range strings.Lines(output.String()) {
		if !strings.HasPrefix(line, "Connecting to ") && !strings.HasPrefix(line, "WATCHER::") && !strings.HasPrefix(line, "WatchedEvent ") {
			kept.WriteString(line)
		}
	}
	text := strings.TrimSpace(kept.String())
	if !cmd.ProcessState.Success() {
		return text, fmt.Errorf("zkCli %q: %v: %s", args, cmd.ProcessState, text)
	}
	return text, nil
}

func (s *Server) dataDir() string   { return filepath.Join(s.dir, "version-2") }
func (s *Server) backupDir() string { return filepath.Join(s.dir, "backup") }
func (s *Server) logFile() string   { return filepath.Join(s.dir, "server.log") }

func (s *Server) launch() (err error) {
	if s.process != nil && s.process.running() {
		return nil
	}
	cmd := java("slf4j-simple.jar", "-Dzookeeper.admin.enableServer=false", "-Dzookeeper.preAllocSize=1024",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"org.apache.zookeeper.server.quorum.QuorumPeerMain", filepath.Join(s.dir, "zoo.cfg"))
	s.process, err = startLogged(cmd, s.logFile())
	return err
}

func (s *Server) end(signal os.Signal) {
	if s.process != nil && s.process.running() {
		s.process.end(signal)
	}
}

func (s *Server) await(ready func() bool) error {
	err := waitFor("it to serve", func() (bool, error) {
		if !s.process.running() {
			return false, errExited
		}
		return ready(), nil
	})
	if err != nil {
		return fmt.Errorf("ZooKeeper at %s: %w; its log ends:\n%s", s.addr, err, tail(s.logFile()))
	}
	return nil
}

// serving also checks the data folder, since another test's server may have won the port.
func (s *Server) serving() bool {
	return strings.Contains(s.ask("srvr"), "Mode:") && strings.Contains(s.ask("conf"), s.dir)
}

// ask returns the answer to a four-letter command, or "" if there is none.
func (s *Server) ask(command string) string {
	conn, err := net.DialTimeout("tcp", s.addr, time.Second)
	if err != nil {
		return ""
	}
	defer func() { _ = conn.Close() }()
	// Any failure below shows as a missing answer.
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	_, _ = io.WriteString(conn, command)
	answer, _ := io.ReadAll(conn)
	return string(answer)
}

// java prepares a JVM that starts quickly and stays small.
func java(loggerJar string, args ...string) *exec.Cmd {
	jars := filepath.Dir(zooKeeperJar)
	classPath := strings.Join([]string{zooKeeperJar, filepath.Join(jars, loggerJar), filepath.Join(jars, "commons-cli.jar"), filepath.Join(jars, "netty-codec.jar")}, ":")
	flags := []string{"-Xmx128m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-cp", classPath}
	return exec.Command("java", append(flags, args...)...)
}

func replaceDir(to, from string) error {
	if _, err := os.Stat(from); err != nil {
		return err
	}
	if err := os.RemoveAll(to); err != nil {
		return err
	}
	return os.CopyFS(to, os.DirFS(from))
}
