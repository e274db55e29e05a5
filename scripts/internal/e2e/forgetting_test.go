//go:build unix

package e2e

import (
	"sync"
	"testing"

	"github.com/firn-id/firn/coordinator/storetest"
)

// startServer is a function such as storetest.StartPostgres.
type startServer func() (*storetest.Database, error)

func on(start startServer, test func(*testing.T, startServer)) func(*testing.T) {
	return func(t *testing.T) { test(t, start) }
}

// TestWhenTheStoreForgets runs scenarios that each have servers of their own. They mostly wait, so
// more of them run at once than t.Parallel would allow. The longest come first.
func TestWhenTheStoreForgets(t *testing.T) {
	const atOnce = 6
	postgres, mySQL, redis := storetest.StartPostgres, storetest.StartMySQL, storetest.StartRedis
	scenarios := []struct {
		name string
		test func(*testing.T)
	}{
		{"RestoredPostgreSQLDump", on(postgres, testRestoredDump)},
		{"RestoredPostgreSQLFiles", on(postgres, testRestoredSQLFiles)},
		{"RestoredMySQLDump", on(mySQL, testRestoredDump)},
		{"RestoredMySQLFiles", on(mySQL, testRestoredSQLFiles)},
		{"RestoredRedis", testRestoredRedis},
		{"RestoredZooKeeper", testRestoredZooKeeper},
		{"PromotedPostgreSQL", on(postgres, testPromotionWithDefaults)},
		{"PromotedMySQL", on(mySQL, testPromotionWithDefaults)},
		{"PromotedRedis", on(redis, testPromotionWithDefaults)},
		{"CrashLoopWithoutDataFolder", testCrashLoopWithoutDataFolder},
		{"CrashLoopLosingItsJournal", testCrashLoopLosingItsJournal},
		{"FlappingClock", testFlappingClock},
		{"NothingLostOnPostgreSQL", on(postgres, testNothingLost)},
		{"NothingLostOnMySQL", on(mySQL, testNothingLost)},
		{"NothingLostOnRedis", on(redis, testNothingLost)},
		{"NothingLostOnZooKeeper", testNothingLostOnZooKeeper},
		{"StandbyDown", testStandbyDown},
		{"StandbyDownWithLocalCommits", testStandbyDownWithLocalCommits},
		{"BacklogAppliedWhileFenced", testBacklogAppliedWhileFenced},
		{"BacklogAppliedAfterTheFence", testBacklogAppliedAfterTheFence},
		{"RestoredSQLite", testRestoredSQLite},
		{"PowerCutOnSQLite", testPowerCutOnSQLite},
		{"LostClaim", testLostClaim},
		{"LostRanges", testLostRanges},
		{"LostRangesBesideZooKeeper", testLostRangesBesideZooKeeper},
		{"LostNumbersOnPostgreSQL", on(postgres, testLostNumbers)},
		{"LostNumbersOnMySQL", on(mySQL, testLostNumbers)},
		{"LostNumbersOnRedis", on(redis, testLostNumbers)},
		{"LostCouponsOnPostgreSQL", on(postgres, testLostCoupons)},
		{"LostCouponsOnRedis", on(redis, testLostCoupons)},
		{"LostHeartbeats", testLostHeartbeats},
		{"WorkerFoundTaken", testWorkerFoundTaken},
		{"WitnessGone", testWitnessGone},
		{"WhileFenced", testWhileFenced},
		{"WipedWithANodeCutOff", testWipedWithANodeCutOff},
		{"WipedStoreGrantsNothing", testWipedStoreGrantsNothing},
		{"ClockStepOnPostgreSQL", on(postgres, testDatabaseClockStepsForward)},
		{"ClockStepOnMySQL", on(mySQL, testDatabaseClockStepsForward)},
		{"ClockStepOnRedis", on(redis, testDatabaseClockStepsForward)},
	}
	binary(t) // so that no scenario waits for the compiler
	released(t)
	var running sync.WaitGroup
	slots := make(chan struct{}, atOnce)
	for _, scenario := range scenarios {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			t.Run(scenario.name, scenario.test)
		})
	}
	running.Wait()
}

func newServer(t *testing.T, start startServer) *storetest.Database {
	t.Helper()
	db, err := start()
	storetest.Require(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

// databaseOf creates a database in a pair, and returns its flags.
func databaseOf(t *testing.T, pair *storetest.Pair) []string {
	t.Helper()
	address, err := pair.CreateURL()
	must(t, err)
	return []string{"--db", address}
}
