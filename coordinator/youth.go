package coordinator

import (
	"cmp"
	"time"

	"github.com/firn-id/firn/coordinator/internal/fence"
)

// grownUpAt is the age at which a young lease reaches Config.Lease.
const grownUpAt = time.Minute

// youth decides how far ahead a node reserves. If no successor would resume its workers, a crash
// strands them for a lease, so the lease starts short and grows as the process proves stable.
type youth struct {
	// journalLasts is set if a predecessor's journal was found.
	journalLasts bool
	// hasCrashed is set if the node's name had stranded workers when it started.
	hasCrashed bool

	begun   bool
	begunAt time.Duration // of the first take, by Clock.Elapsed
}

func (y *youth) begin(now time.Duration) {
	if !y.begun {
		y.begun, y.begunAt = true, now
	}
}

// lease needs n.mu.
func (n *Node) lease() time.Duration {
	y, c := &n.youth, &n.config
	// A container that loses its files at each restart has a journal, but never its predecessor's.
	resumable := n.journal != nil && n.journal.stamp() != "" && (y.journalLasts || !y.hasCrashed)
	if resumable || !y.begun {
		return c.Lease
	}
	return c.leaseAtAge(n.clock.Elapsed() - y.begunAt)
}

func (c *Config) leaseAtAge(age time.Duration) time.Duration {
	// The shortest lease outlasts a failover.
	shortest := max(3*c.Heartbeat, 3*c.Layout.Unit(), cmp.Or(c.FailoverGrace, fence.DefaultGrace))
	grown := min(max(float64(age)/float64(grownUpAt), 0), 1)
	return min(max(shortest, time.Duration(grown*grown*grown*float64(c.Lease))), c.Lease)
}
