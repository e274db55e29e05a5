package main

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/firn-id/firn/coordinator/cluster"
)

// This file has the output that store export, import and move share.

// showRows is a cluster.CopyConfig.OnProgress.
func (p *progressBar) showRows(step string, done, total int64) {
	switch {
	case done == 0:
		p.erase() // so that a new step is drawn however recent the last line is
		p.show(step, -1)
	case total == 0:
		p.show(fmt.Sprintf("%s: %s codes and keys", step, humanize.Comma(done)), -1)
	default:
		p.show(step, float64(done)/float64(total))
	}
}

func describeCopy(r cluster.CopyReport) string {
	return fmt.Sprintf("%s, %s, %s, %s and %s", counted(r.Workers, "worker"), counted(r.Tags, "tag"),
		counted(r.Spaces, "code space"), counted(r.Codes, "stored code"), counted(r.Keys, "idempotency key"))
}

func listStores(r cluster.CopyReport) string { return strings.Join(r.Stores, " and ") }
