package cluster

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/firn-id/firn/coordinator/cluster/internal/transfer"
	"github.com/firn-id/firn/coordinator/internal/fence"
)

// CopyConfig sets up an export, an import or a move. Its zero value is valid.
type CopyConfig struct {
	// Grace is how long a move waits for a node that does not answer. It should be the nodes'
	// FailoverGrace. 0 means the default.
	Grace time.Duration
	// OnProgress, unless nil, is told the present step, and how many stored codes, entries and
	// idempotency keys it has done. The total is 0 if it is not known.
	OnProgress func(step string, done, total int64)
}

// CopyReport says what an export, an import or a move has copied.
type CopyReport struct {
	// Tags leaves out the counters of the code spaces.
	Workers, Tags, Spaces, Codes, Keys int64
	// Entries counts the rows of keyed tags, and those of redemptions, batches and chosen names.
	Entries int64
	// Stores has the addresses of the stores that were exported, or written to.
	Stores []string
	// AlreadyDone means that an earlier call had finished, and this one copied nothing. Merged means
	// that a move found a cluster in the new stores, and left the workers behind. Fenced means that the
	// new stores may be behind, and grant no counter value, code or key until they are recovered.
	AlreadyDone, Merged, Fenced bool
}

// Export writes all that the stores hold, the secret keys of code spaces included, as one versioned
// and checksummed stream. Nodes may be running.
func (s *Stores) Export(ctx context.Context, out io.Writer, config CopyConfig) (CopyReport, error) {
	report, err := transfer.Export(ctx, s.forTransfer(), out, config.options(s.config.OnNotice))
	return CopyReport(report), err
}

// Backup is an export that has been found whole.
type Backup struct{ file *transfer.File }

// ReadBackup checks an export from its first byte to its last. Import reads it once more.
func ReadBackup(in io.ReadSeeker, config CopyConfig) (*Backup, error) {
	file, err := transfer.Check(in, config.options(nil))
	if err != nil {
		return nil, err
	}
	return &Backup{file}, nil
}

// Import fills empty stores of any kind, and leaves them fenced until they are recovered, since a
// backup is behind. What they cannot hold is refused before anything is written. After any other
// error they grant nothing, and the same call can be repeated.
func (s *Stores) Import(ctx context.Context, backup *Backup, config CopyConfig) (CopyReport, error) {
	report, err := transfer.Import(ctx, backup.file, s.forTransfer(), config.options(s.config.OnNotice))
	return CopyReport(report), err
}

// Move fences for good each of these stores that is not among the new ones, copies it, compares the
// copy and opens that. Running nodes serve IDs until their leases end, and must be restarted on the
// new stores. If those have a cluster of their own, it gets all but the workers.
//
// What cannot be moved is refused before anything is fenced. After any other error, repeat the call.
func (s *Stores) Move(ctx context.Context, to *Stores, config CopyConfig) (CopyReport, error) {
	report, err := transfer.Move(ctx, s.forTransfer(), to.forTransfer(), config.options(s.config.OnNotice))
	return CopyReport(report), err
}

func (s *Stores) forTransfer() transfer.Stores {
	return transfer.Stores{ZooKeeper: s.zooKeeper, Database: s.database}
}

func (c CopyConfig) options(onNotice func(string)) transfer.Options {
	if c.OnProgress == nil {
		c.OnProgress = func(string, int64, int64) {}
	}
	return transfer.Options{Grace: cmp.Or(c.Grace, fence.DefaultGrace), OnProgress: c.OnProgress, OnNotice: onNotice}
}
