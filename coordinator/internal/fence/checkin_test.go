package fence

import (
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator/internal/base"
)

type sharedStore struct{ base.Store }

func (sharedStore) Local() bool { return false }

func TestLooksAtTheRollCostTheStoreNoMoreAsHoldersAreAdded(t *testing.T) {
	const span = 10 * time.Hour
	for _, holders := range []int{3, 100, 500, 1024} {
		clock := new(clocks)
		w := &Watch{settings: Settings{Heartbeat: 3 * time.Second}, Environment: Environment{Store: sharedStore{}, Clock: clock}}
		w.peers.count = holders
		looks := 0
		for ; clock.elapsed < span; clock.Sleep(w.period()) {
			if w.isLookDue() {
				looks++
			}
		}
		if perSecond := float64(looks*holders*holders) / span.Seconds(); looks < 2 || perSecond > 1100 {
			t.Errorf("%d holders look %d times each, and read %.0f keys a second in all", holders, looks, perSecond)
		}
	}
}
