//go:build unix

package e2e

import (
	"bytes"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/firn-id/firn/coordinator/storetest"
)

// needsMoreThanAShell matches the commands that compose-check.sh and release-check.sh cover, or that need a cluster.
var needsMoreThanAShell = regexp.MustCompile(`^(docker|kubectl|sudo|sudoedit|scripts/release.sh) `)

// reader follows a guide in a shell, whose variables last from one command to the next.
type reader struct {
	operatorShell
	// swaps are pairs of a text in the guide, and what stands for it here.
	swaps    []string
	address  string
	stopNode func()
}

// follow runs each command of a page's blocks, and compares the output that the page shows. There,
// digits may differ and ... stands for anything.
func (r *reader) follow(page string) {
	ran := 0
	for _, block := range regexp.MustCompile("(?s)```(sh|console)\n(.*?)```").FindAllStringSubmatch(page, -1) {
		steps := regexp.MustCompile(`(?m)^\$ `).Split(block[2], -1)[1:]
		if block[1] == "sh" {
			steps = strings.Split(strings.TrimSpace(strings.ReplaceAll(block[2], "&&\n", "&&")), "\n")
		}
		for _, step := range steps {
			command, shown, _ := strings.Cut(strings.NewReplacer(r.swaps...).Replace(step), "\n")
			if needsMoreThanAShell.MatchString(command) {
				continue
			}
			ran++
			if serve, isNode := strings.CutSuffix(command, " &"); isNode {
				r.serve(serve)
				continue
			}
			printed := r.runLine(strings.ReplaceAll(command, "127.0.0.1:8080", r.address))
			pattern := regexp.MustCompile(`\d+`).ReplaceAllString(strings.ReplaceAll(regexp.QuoteMeta(shown), `\.\.\.`, ".*"), `\d+`)
			if shown != "" && !regexp.MustCompile("^"+pattern+"$").MatchString(printed) || shown == "" && strings.Contains(printed, `"error"`) {
				r.t.Errorf("%s printed\n%sand the guide shows\n%s", command, printed, shown)
			}
		}
	}
	if ran == 0 {
		r.t.Error("the guide has no commands")
	}
}

func (r *reader) bash(script string) *exec.Cmd {
	command := exec.CommandContext(within(r.t, 4*patience), "bash", "-aeo", "pipefail", "-c", script)
	command.Dir, command.Env = r.home, r.env
	return command
}

func (r *reader) runLine(line string) string {
	var stdout, stderr bytes.Buffer
	command := r.bash("{ " + line + "\n} || exit; env -0 > .env")
	if command.Stdout, command.Stderr = &stdout, &stderr; command.Run() != nil {
		r.t.Fatalf("%s failed:\n%s%s", line, &stdout, &stderr)
	}
	env, err := os.ReadFile(filepath.Join(r.home, ".env"))
	must(r.t, err)
	r.env = strings.Split(strings.TrimSuffix(string(env), "\x00"), "\x00")
	return stdout.String()
}

// serve starts a node on a free port of loopback, in place of any earlier one.
func (r *reader) serve(line string) {
	r.stopNode()
	logPath := filepath.Join(r.t.TempDir(), "log")
	command := r.bash("exec " + line + " --listen 127.0.0.1:0 2> " + logPath)
	must(r.t, command.Start())
	r.stopNode = func() {
		_ = command.Process.Signal(syscall.SIGTERM)
		_ = command.Wait()
	}
	must(r.t, storetest.Until(bounded(r.t), func() error {
		log, _ := os.ReadFile(logPath)
		if listening := regexp.MustCompile(`"address":"(.+?)".*"listening"`).FindSubmatch(log); listening != nil {
			r.address = string(listening[1])
		}
		return lacks(string(log), `"listening"`, `"message":"ready"`)
	}))
}

// wrap puts a program on the path that runs the real one with some flags first.
func (r *reader) wrap(program, flags string) {
	path, err := exec.LookPath(program)
	if err != nil {
		storetest.Require(r.t, fmt.Errorf("%w: %w", err, storetest.ErrNotInstalled))
	}
	must(r.t, os.WriteFile(filepath.Join(r.home, program), fmt.Appendf(nil, "#!/bin/sh\nexec %s %s \"$@\"\n", path, flags), 0o700))
}

// TestGuides leaves failover.md to the tests that give it a store which has forgotten.
func TestGuides(t *testing.T) {
	t.Parallel()
	mySQL := storetest.NewMySQL(t)
	execSQL := func(t *testing.T, address string, statements ...string) {
		shop{t: t, db: mySQL.SQL(t, address)}.exec(statements...)
	}
	special := map[string]func(t *testing.T, r *reader, page string){
		"choosing-a-store.md": func(t *testing.T, r *reader, page string) {
			r.swaps = []string{"postgres://firn:PASSWORD@db:5432/firn", "'" + storetest.NewPostgres(t).NewURL(t) + "'"}
			r.follow(page)
		},
		"moving-in.md": func(t *testing.T, r *reader, page string) {
			address := mySQL.NewURL(t)
			shopURL, err := url.Parse(address)
			must(t, err)
			password, _ := shopURL.User.Password()
			r.wrap("mysql", fmt.Sprintf("--protocol=tcp -h 127.0.0.1 -P %s -u %s '--password=%s'", shopURL.Port(), shopURL.User.Username(), password))
			redis := redisClient(t, storetest.NewRedis(t).NewURL(t)).Options()
			r.wrap("redis-cli", fmt.Sprintf("-e -u redis://%s/%d -a '%s'", redis.Addr, redis.DB, redis.Password))
			r.swaps = []string{" shop ", " " + shopURL.Path[1:] + " "}
			execSQL(t, address, "CREATE TABLE orders (id INT PRIMARY KEY, created_at DATETIME, firn_id BIGINT UNIQUE)",
				"INSERT INTO orders (id, created_at) VALUES (1, '2024-03-04 10:15:00'), (2, '2024-03-04 10:15:00'), (3, NULL)")
			r.follow(page)
			shop{t: t, db: mySQL.SQL(t, address)}.want("SELECT CONCAT((firn_id >> 22) + 1609459200000) FROM orders WHERE id < 3", "1709543700000", "1709543700000")
		},
		"leaf-and-tinyid.md": func(t *testing.T, r *reader, page string) {
			tinyid := mySQL.NewURL(t)
			execSQL(t, tinyid, "CREATE TABLE tiny_id_info (biz_type VARCHAR(63), begin_id BIGINT, max_id BIGINT, step INT, delta INT, remainder INT)",
				"CREATE TABLE tiny_id_token (token VARCHAR(255), biz_type VARCHAR(63))",
				"INSERT INTO tiny_id_info VALUES ('order', 1, 5000, 100, 1, 0)", "INSERT INTO tiny_id_token VALUES ('old-token', 'order')")
			r.swaps = []string{
				"zk1:2181,zk2:2181,zk3:2181", storetest.NewZooKeeper(t, 1).Addr(),
				"mysql://leaf:PASSWORD@db:3306/leaf", "'" + mySQL.NewURL(t) + "'", "mysql://reader:PASSWORD@db:3306/tinyid", "'" + tinyid + "'",
			}
			fromLeaf, fromTinyid, _ := strings.Cut(page, "## Tinyid")
			r.follow(fromLeaf)
			r.runLine("unset FIRN_ZK FIRN_ZK_ROOT FIRN_DB")
			r.follow(fromTinyid)
			must(t, lacks(r.runLine("curl -s '"+r.address+"/tinyid/id/nextIdSimple?bizType=order&token=old-token'"), "100005001"))
		},
		"failover.md": func(*testing.T, *reader, string) {},
	}
	pages, err := os.ReadDir("../../../docs/guides")
	must(t, err)
	for _, page := range pages {
		t.Run(page.Name(), func(t *testing.T) {
			r := &reader{operatorShell: newOperatorShell(t), stopNode: func() {}}
			defer func() { r.stopNode() }()
			text := readManual(t, "guides/"+page.Name())
			if follow := special[page.Name()]; follow != nil {
				follow(t, r, text)
			} else {
				r.follow(text)
			}
		})
	}
}
