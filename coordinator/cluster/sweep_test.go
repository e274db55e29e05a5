package cluster

import (
	"errors"
	"path/filepath"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/coordinator/internal/fence"
	"github.com/firn-id/firn/coordinator/storetest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func joinDatabase(t *testing.T, address string) (*Node, database) {
	t.Helper()
	stores, err := Open(Config{Database: address})
	must(t, err)
	t.Cleanup(func() { must(t, stores.Close()) })
	node, err := stores.Join(NodeConfig{IDs: coordinator.DefaultConfig()})
	must(t, err)
	t.Cleanup(func() { _ = node.Close() })
	storetest.Eventually(t, "the node has a worker", func() bool { return node.IDs.Ready() == nil })
	return node, stores.database
}

func TestExpiredValuesAreSweptOnceAndNotBehindAFence(t *testing.T) {
	t.Parallel()
	ctx, nowMs := t.Context(), time.Now().UnixMilli()
	node, db := joinDatabase(t, "sqlite://"+filepath.Join(t.TempDir(), "firn.db"))
	rows, longAgoMs := db.Base().(base.Rows), nowMs-time.Hour.Milliseconds()
	load := func(first, count, firstEndMs int64) {
		var codes []base.Code
		for i := range count {
			codes = append(codes, base.Code{Number: first + i, EndsMs: firstEndMs + i, Value: []byte("value")})
		}
		must(t, rows.LoadCodes(ctx, "links", codes))
	}
	wantValues := func(why string, want int) {
		t.Helper()
		got := 0
		must(t, rows.EachCode(ctx, "links", func(code base.Code) error {
			got += min(len(code.Value), 1)
			return nil
		}))
		if got != want {
			t.Fatalf("%s: %d codes have a value, want %d", why, got, want)
		}
	}
	must(t, errors.Join(db.CreateSpace(ctx, "first", nil), db.CreateSpace(ctx, "links", nil)))
	load(0, sweepBatchCodes+10, longAgoMs)
	load(1000, 1, nowMs-1)
	must(t, node.codeSweeper().sweep(ctx))
	wantValues("all but the code that has just expired are swept", 1)

	load(0, 1, longAgoMs)
	must(t, node.codeSweeper().sweep(ctx))
	wantValues("no code before the bookmark is looked at again", 2)

	_, err := db.Base().Swap(ctx, bookmarkPrefix+"first", 0, []byte(`{"format":2}`))
	must(t, err)
	load(1001, 1, longAgoMs+1000)
	if err := node.codeSweeper().sweep(ctx); !errors.Is(err, base.ErrIncompatible) {
		t.Errorf("a bookmark of an unknown format gave error %v", err)
	}
	wantValues("a space that fails holds up no other", 2)

	load(1002, 1, longAgoMs+2000)
	must(t, db.Base().Delete(ctx, bookmarkPrefix+"first", 1))
	_, err = fence.NewOperator(db).Hold(ctx, time.Millisecond)
	must(t, err)
	if _, fenced := errors.AsType[*fence.FencedError](node.codeSweeper().sweep(ctx)); !fenced {
		t.Error("the sweep was not refused by the fence")
	}
	wantValues("nothing is swept behind a fence", 3)
}
