package storetest

import (
	"context"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

func succeed(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		Require(t, err)
	}
}

// numbers is a set of numbers in a database, reached through a pair's front.
type numbers struct {
	t       *testing.T
	pair    *Pair
	address string
}

func newNumbers(t *testing.T, start func() (*Database, error)) numbers {
	t.Parallel()
	pair := NewPair(t, start)
	address, err := pair.CreateURL()
	succeed(t, err)
	n := numbers{t, pair, address}
	if n.isSQL() {
		_, err = pair.Primary.SQL(t, address).ExecContext(t.Context(), "CREATE TABLE numbers (number INT PRIMARY KEY)")
		succeed(t, err)
	}
	return n
}

func (n numbers) isSQL() bool { return n.pair.Primary.engine != redisEngine }

func (n numbers) redis() *redis.Client {
	options, err := redis.ParseURL(n.address)
	succeed(n.t, err)
	return closedWithTest(n.t, redis.NewClient(options), nil)
}

func (n numbers) tryAdd(ctx context.Context, number int) error {
	if !n.isSQL() {
		return n.redis().IncrBy(ctx, "sum", int64(number)).Err()
	}
	_, err := n.pair.Primary.SQL(n.t, n.address).ExecContext(ctx, "INSERT INTO numbers VALUES ("+strconv.Itoa(number)+")")
	return err
}

func (n numbers) add(number int) { n.t.Helper(); succeed(n.t, n.tryAdd(n.t.Context(), number)) }

func (n numbers) query(query string) (answer string) {
	n.t.Helper()
	succeed(n.t, n.pair.Primary.SQL(n.t, n.address).QueryRowContext(n.t.Context(), query).Scan(&answer))
	return answer
}

// wantSum tells which numbers are there, as the tests add powers of ten.
func (n numbers) wantSum(want string) {
	n.t.Helper()
	var got string
	if n.isSQL() {
		got = n.query("SELECT SUM(number) FROM numbers")
	} else {
		got = n.redis().Get(n.t.Context(), "sum").Val()
	}
	if got != want {
		n.t.Fatalf("the numbers add up to %q, want %s", got, want)
	}
}

// identity is what would tell a client of an SQL server that the table was replaced.
func (n numbers) identity() string {
	if n.pair.Primary.engine == postgresEngine {
		return n.query("SELECT left(pg_walfile_name(pg_current_wal_lsn()), 8) || ' ' || 'numbers'::regclass::oid")
	}
	return n.query("SELECT CONCAT(@@server_id, ' ', create_time) FROM information_schema.tables WHERE table_name = 'numbers'")
}

func (n numbers) clock() time.Time {
	if !n.isSQL() {
		return n.redis().Time(n.t.Context()).Val()
	}
	query := "SELECT UNIX_TIMESTAMP()"
	if n.pair.Primary.engine == postgresEngine {
		query = "SELECT extract(epoch FROM now())::bigint"
	}
	seconds, err := strconv.ParseInt(n.query(query), 10, 64)
	succeed(n.t, err)
	return time.Unix(seconds, 0)
}

func TestPairsFailOverAreRestoredAndStepTheirClocks(t *testing.T) {
	for name, start := range map[string]func() (*Database, error){"MySQL": StartMySQL, "Postgres": StartPostgres, "Redis": StartRedis} {
		t.Run(name, func(t *testing.T) {
			n := newNumbers(t, start)
			n.testFailovers()
			n.testRestores()
			n.testClock()
		})
	}
}

func (n numbers) testFailovers() {
	n.add(1)
	succeed(n.t, n.pair.BeginLoss())
	n.add(10)
	succeed(n.t, n.pair.Failover())
	n.wantSum("1")

	succeed(n.t, n.pair.AddReplica())
	n.add(100)
	succeed(n.t, n.pair.Switchover())
	n.wantSum("101")
	if second, err := n.pair.CreateURL(); err != nil || second == n.address {
		n.t.Fatalf("a promoted server made no new database: %v", err)
	}
}

func (n numbers) testRestores() {
	db := n.pair.Primary
	if n.isSQL() {
		before := n.identity()
		succeed(n.t, db.Dump(n.address))
		n.add(1000)
		succeed(n.t, db.LoadDump(n.address))
		n.wantSum("101")
		restored := n.identity()
		if restored == before {
			n.t.Errorf("after loading a dump, the table is still %s", before)
		}
		defer func() {
			if got := n.identity(); got != restored {
				n.t.Errorf("copying files back turned the table %s into %s", restored, got)
			}
		}()
	}
	succeed(n.t, db.Backup())
	n.add(10000)
	succeed(n.t, db.Restore(), db.Start())
	n.wantSum("101")
}

func (n numbers) testClock() {
	db := n.pair.Primary
	succeed(n.t, db.FakeClock())
	for _, step := range []struct{ by, offset time.Duration }{{0, 0}, {2 * time.Hour, 2 * time.Hour}, {-3 * time.Hour, -time.Hour}} {
		succeed(n.t, db.StepClock(step.by))
		if got := time.Until(n.clock()); (got - step.offset).Abs() > patience {
			n.t.Errorf("the server's clock is off by %s, want %s", got, step.offset)
		}
	}
}

func TestCommitsWaitForASynchronousStandby(t *testing.T) {
	n := newNumbers(t, StartPostgres)
	standby := n.pair.Replica
	succeed(t, standby.MakeSynchronous())
	n.add(1)
	standby.Kill()
	committed := make(chan error, 1)
	go func() { committed <- n.tryAdd(t.Context(), 10) }()
	succeed(t, n.pair.Primary.awaitTrue("EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'SyncRep')"))
	succeed(t, standby.Start(), <-committed, n.pair.Failover())
	n.wantSum("11")
}

func TestAReplicaTakesWritesBeforeItsBacklog(t *testing.T) {
	n := newNumbers(t, StartMySQL)
	replica := n.pair.Replica
	n.add(1)
	succeed(t, replica.CatchUp(), replica.HoldBacklog())
	n.add(10)
	succeed(t, replica.AwaitBacklog())
	n.pair.Primary.Kill()
	n.pair.Front.Retarget(replica.Addr())
	n.add(100)
	n.wantSum("101")
	succeed(t, replica.ApplyBacklog())
	n.wantSum("111")
}

func TestSQLiteIsRestored(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a file.db")
	run := func(statements string) string {
		output, err := exec.CommandContext(t.Context(), "sqlite3", path, statements).Output()
		succeed(t, err)
		return strings.TrimSpace(string(output))
	}
	succeed(t, BackupSQLite(path))
	run("PRAGMA journal_mode = WAL; CREATE TABLE numbers (number); INSERT INTO numbers VALUES (1)")
	succeed(t, BackupSQLite(path))
	run("INSERT INTO numbers VALUES (10)")
	succeed(t, RestoreSQLite(path))
	if got := run("SELECT SUM(number) FROM numbers"); got != "1" {
		t.Errorf("the numbers add up to %s, want 1", got)
	}
}
