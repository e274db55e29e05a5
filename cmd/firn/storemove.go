package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/firn-id/firn/coordinator/cluster"
)

func storeMoveCommand() *cli.Command {
	return &cli.Command{
		Name:  "move",
		Usage: "Fence the stores for good, copy them to new ones, and open those",
		Description: `The store flags name the old stores, and the --to- flags all that the nodes will have from now on.
Running nodes serve IDs and little else until you restart them with the new flags. If the move is
interrupted, run it again.

Examples:
  FIRN_TO_DB=postgres://firn:password@db/firn firn store move
  firn store move --zk zk1:2181 --to-db redis://cache:6379/0
  firn store move --zk zk1:2181 --db mysql://firn@old/firn --to-zk zk1:2181 --to-db mysql://firn@new/firn`,
		Flags: slices.Concat(storeFlags(), zooKeeperFlags("to-"), []cli.Flag{
			valueFlag("to-db", "", "the `URL` of the new database"),
			failoverGraceFlag(),
		}),
		Action: moveStores,
	}
}

func moveStores(c *cli.Context) error {
	flags := flagReader{Context: c}
	to := storeChoice{zk: flags.zooKeeper("to-"), db: read(&flags, "to-db", database{}, parseDatabase)}
	if !c.IsSet("to-zk") && !c.IsSet("to-db") {
		flags.refuse(errors.New("store move needs --to-zk, --to-db or both, with the stores that the nodes will have"))
	}
	bar := newProgressBar()
	config := cluster.CopyConfig{Grace: flags.failoverGrace(), OnProgress: bar.showRows}
	return administer(&flags, storeChoice.openExisting, func(from *cluster.Stores) error {
		target, err := to.open(cluster.Config{})
		if err != nil {
			return err
		}
		defer target.Close()
		report, err := from.Move(c.Context, target, config)
		if bar.erase(); err != nil {
			return err
		}
		printMove(c, report)
		return nil
	})
}

func printMove(c *cli.Context, report cluster.CopyReport) {
	switch {
	case report.AlreadyDone:
		printNote(c, "the move is done already, so nothing was written to "+listStores(report))
	case report.Merged:
		printNote(c, fmt.Sprintf("moved %s to %s, which keeps its own cluster and workers", describeCopy(report), listStores(report)))
	default:
		printNote(c, fmt.Sprintf("moved %s to %s", describeCopy(report), listStores(report)))
	}
	if report.Fenced {
		printNote(c, "the new store is fenced, as writes were lost; "+recoverAdvice)
	}
	printNote(c, "restart each node that is still on the old store with the new flags (--db for --to-db, --zk for --to-zk), before its lease ends")
}
