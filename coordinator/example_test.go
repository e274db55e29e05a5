package coordinator_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/sqlstore"
)

// A program can lease a worker itself, with no HTTP. In a cluster the store would come from zkstore.Open.
func Example() {
	dir, _ := os.MkdirTemp("", "firn")
	defer os.RemoveAll(dir)
	if err := issueOneID(dir); err != nil {
		log.Print(err)
	}
	// Output: an ID of worker 0
}

func issueOneID(dataDir string) error {
	store, err := sqlstore.OpenSQLite(filepath.Join(dataDir, "firn.db"))
	if err != nil {
		return err
	}
	defer store.Close()

	config := coordinator.DefaultConfig()
	config.DataDir = dataDir
	node, err := coordinator.Start(store, config)
	if err != nil {
		return err
	}
	defer node.Close()
	if err := node.WaitReady(context.Background()); err != nil {
		return err
	}

	id, err := node.Next()
	if err != nil {
		return err
	}
	parts, err := node.Layout().Decode(id)
	fmt.Println("an ID of worker", parts.Worker)
	return err
}
