package basetest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/pkg/once"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/shortcode"
)

const (
	space  = "links"
	scope  = "orders"
	hourMs = int64(time.Hour / time.Millisecond)
)

// calls are named uses of a store.
type calls map[string]func(context.Context) error

func plainTag(name string) segment.Tag { return segment.Tag{Name: name, Next: 1, Step: 10, Delta: 1} }

func increment(tag segment.Tag) (int64, error) { return tag.Next + 1, nil }

func identity(int64) []byte { return []byte("identity") }

func keyNamed(name string) once.Key { return once.Key{Scope: scope, Name: name} }

func claimWith(token string) once.Claim {
	return once.Claim{Token: token, Hold: time.Hour, Retention: time.Hour}
}

// fill stores some of everything. It returns a guard that holds, and a worker's record.
func (s *suite) fill() (base.Guard, coordinator.Entry) {
	s.Helper()
	s.check(errors.Join(s.store.Init(s.ctx, identity), s.store.CreateTag(s.ctx, plainTag("orders")),
		s.store.CreateSpace(s.ctx, space, []byte("definition")), errOf(s.store.Pin(s.ctx, "id", "here"))))
	entry, err := s.store.Create(s.ctx, "node", []byte("record"), 1024)
	s.check(err)
	if s.database != nil {
		laterMs := s.nowMs() + hourMs
		s.check(s.rows.LoadCodes(s.ctx, space, []base.Code{{Number: 1, EndsMs: base.Never}, {Number: 2, EndsMs: 1, Value: []byte("expired")}}))
		s.check(s.rows.LoadKeys(s.ctx, []base.Key{
			{Scope: scope, Name: "to finish", Token: "token", HoldEndsMs: laterMs, ExpiresMs: laterMs},
			{Scope: scope, Name: "to abandon", Token: "token", HoldEndsMs: laterMs, ExpiresMs: laterMs},
			{Scope: scope, Name: "finished", Token: "token", Finished: true, ExpiresMs: laterMs},
			{Scope: scope, Name: "to sweep", Token: "token", ExpiresMs: 1},
		}))
	}
	s.swap("to swap", 0, "")
	s.swap("to delete", 0, "")
	s.swap("holders/a", 0, "")
	s.swap("holders/a", 1, "")
	s.swap("fence", 0, "open\x00\xff")
	return base.Guard{Incarnation: s.get().Incarnation, Key: "fence", Value: []byte("open\x00\xff"), OwnKey: "holders/a", OwnVersion: 2}, entry
}

// contents is everything that a store holds, as text.
func (s *suite) contents() string {
	s.Helper()
	workers, workersErr := s.store.List(s.ctx, "")
	tags, tagsErr := s.store.TagNames(s.ctx)
	slices.Sort(tags)
	orders, ordersErr := segment.Read(s.ctx, s.store, "orders")
	pins, pinsErr := s.peer.(base.Lister).Pins(s.ctx)
	spaces, spacesErr := s.peer.(base.Lister).SpaceNames(s.ctx)
	s.check(errors.Join(workersErr, tagsErr, pinsErr, spacesErr))
	text := fmt.Sprint(workers, tags, orders, ordersErr, pins, spaces, s.scanAll("", "", base.MaxPage))
	if s.database != nil {
		text += fmt.Sprint(s.codes(), s.keys())
	}
	return text
}

// writes has a call of every method that can write. Each succeeds once after fill.
func (s *suite) writes(entry coordinator.Entry) calls {
	writes := calls{
		"Now":         func(ctx context.Context) error { return errOf(s.store.Now(ctx)) },
		"Init":        func(ctx context.Context) error { return s.store.Init(ctx, identity) },
		"Create":      func(ctx context.Context) error { return errOf(s.store.Create(ctx, "node", nil, 1024)) },
		"Swap":        func(ctx context.Context) error { return errOf(s.store.Swap(ctx, []coordinator.Entry{entry})) },
		"empty Swap":  func(ctx context.Context) error { return errOf(s.store.Swap(ctx, nil)) },
		"CreateTag":   func(ctx context.Context) error { return s.store.CreateTag(ctx, plainTag("new")) },
		"UpdateTag":   func(ctx context.Context) error { return s.store.UpdateTag(ctx, "orders", increment) },
		"Pin":         func(ctx context.Context) error { return errOf(s.store.Pin(ctx, "new", "value")) },
		"CreateSpace": func(ctx context.Context) error { return s.store.CreateSpace(ctx, "new", nil) },
		"new item":    func(ctx context.Context) error { return errOf(s.state.Swap(ctx, "new/item", 0, nil)) },
		"Swap item":   func(ctx context.Context) error { return errOf(s.state.Swap(ctx, "to swap", 1, nil)) },
		"Delete":      func(ctx context.Context) error { return s.state.Delete(ctx, "to delete", 1) },
	}
	if numbered, ok := s.store.(coordinator.NumberedStore); ok {
		writes["CreateAt"] = func(ctx context.Context) error { return errOf(numbered.CreateAt(ctx, 500, nil)) }
		// Redis has neither: it expires keys by itself, so its Sweep cannot write.
		writes["Sweep"] = func(ctx context.Context) error { return errOf(s.database.Sweep(ctx, 10)) }
	}
	if db := s.database; db != nil {
		writes["PutCodes"] = func(ctx context.Context) error { return db.PutCodes(ctx, space, []int64{3, 4}, nil, 0) }
		writes["ReuseCodes"] = func(ctx context.Context) error { return errOf(db.ReuseCodes(ctx, space, 1, time.Hour, nil, 0)) }
		writes["RevokeCode"] = func(ctx context.Context) error { return db.RevokeCode(ctx, space, 1) }
		writes["Claim"] = func(ctx context.Context) error { return errOf(db.Claim(ctx, keyNamed("new"), claimWith("token"))) }
		writes["Finish"] = func(ctx context.Context) error { return db.Finish(ctx, keyNamed("to finish"), "token", nil, time.Hour) }
		writes["Abandon"] = func(ctx context.Context) error { return db.Abandon(ctx, keyNamed("to abandon"), "token") }
		writes["RetireCodes"] = func(ctx context.Context) error { return s.rows.RetireCodes(ctx, space, []int64{9}, 1) }
		writes["DropValues"] = func(ctx context.Context) error {
			_, _, err := s.rows.DropValues(ctx, space, 0, 0, 10)
			return err
		}
		writes["LoadCodes"] = func(ctx context.Context) error {
			return s.rows.LoadCodes(ctx, space, []base.Code{{Number: 9, EndsMs: base.Never}})
		}
		writes["LoadKeys"] = func(ctx context.Context) error {
			return s.rows.LoadKeys(ctx, []base.Key{{Scope: scope, Name: "loaded", Token: "token", ExpiresMs: base.Never}})
		}
	}
	return writes
}

// wantAllRefused makes each call under every kind of guard that does not hold.
func (s *suite) wantAllRefused(good base.Guard, calls calls) {
	s.Helper()
	before := s.contents()
	for flaw, spoil := range map[string]func(*base.Guard){
		"another incarnation": func(g *base.Guard) { g.Incarnation = "x" + g.Incarnation },
		"another value":       func(g *base.Guard) { g.Value = []byte("OPEN\x00\xff") },
		"a missing key":       func(g *base.Guard) { g.Key, g.Value = "absent", nil },
		"an own key behind":   func(g *base.Guard) { g.OwnVersion++ },
		"a missing own key":   func(g *base.Guard) { g.Key, g.OwnKey, g.OwnVersion = "", "holders/absent", 0 },
	} {
		guard := good
		spoil(&guard)
		for name, call := range calls {
			if err := call(base.WithGuard(s.ctx, guard)); !errors.Is(err, base.ErrGuard) {
				s.Errorf("%s with %s gave error %v", name, flaw, err)
			}
		}
	}
	if after := s.contents(); after != before {
		s.Fatalf("refused calls turned\n%s\ninto\n%s", before, after)
	}
}

func writesObeyGuards(s *suite) {
	guard, entry := s.fill()
	writes := s.writes(entry)
	s.wantAllRefused(guard, writes)
	s.swap(guard.OwnKey, guard.OwnVersion, "a later version will do")
	for name, write := range writes {
		if err := write(base.WithGuard(s.ctx, guard)); err != nil {
			s.Errorf("%s under a guard that holds: %v", name, err)
		}
	}
	for _, partial := range []base.Guard{{}, {Key: guard.Key, Value: guard.Value}, {OwnKey: guard.OwnKey, OwnVersion: 3}} {
		partial.Incarnation = guard.Incarnation
		s.check(writes["UpdateTag"](base.WithGuard(s.ctx, partial)))
	}
	if tag, err := segment.Read(s.ctx, s.store, "orders"); err != nil || tag.Next != 5 {
		s.Errorf("four guarded increments left %+v and error %v", tag, err)
	}
	// The fence is raised under a guard on itself.
	s.check(errOf(s.state.Swap(base.WithGuard(s.ctx, guard), guard.Key, 1, []byte("raised"))))
	s.wantErr(writes["UpdateTag"](base.WithGuard(s.ctx, guard)), base.ErrGuard)
}

func guardsComeFirst(s *suite) {
	guard, entry := s.fill()
	entry.Version += 7
	verdict := errors.New("the callback's verdict")
	answers, want := calls{}, map[string]error{}
	add := func(name string, answer error, call func(context.Context) error) {
		answers[name], want[name] = call, answer
	}
	add("an unknown tag", segment.ErrUnknownTag, func(ctx context.Context) error { return s.store.UpdateTag(ctx, "absent", increment) })
	add("a verdict", verdict, func(ctx context.Context) error {
		return s.store.UpdateTag(ctx, "orders", func(segment.Tag) (int64, error) { return 0, verdict })
	})
	add("an unchanged tag", nil, func(ctx context.Context) error { return errOf(segment.Read(ctx, s.store, "orders")) })
	add("a taken tag", segment.ErrTagExists, func(ctx context.Context) error { return s.store.CreateTag(ctx, plainTag("orders")) })
	add("a taken space", shortcode.ErrSpaceExists, func(ctx context.Context) error { return s.store.CreateSpace(ctx, space, nil) })
	add("a taken pin", nil, func(ctx context.Context) error { return errOf(s.store.Pin(ctx, "id", "there")) })
	add("a full pool", coordinator.ErrPoolFull, func(ctx context.Context) error { return errOf(s.store.Create(ctx, "node", nil, 1)) })
	add("a conflict", coordinator.ErrConflict, func(ctx context.Context) error { return errOf(s.store.Swap(ctx, []coordinator.Entry{entry})) })
	add("a changed item", base.ErrChanged, func(ctx context.Context) error { return errOf(s.state.Swap(ctx, "to swap", 0, nil)) })
	add("a missing item", base.ErrChanged, func(ctx context.Context) error { return s.state.Delete(ctx, "absent", 1) })
	if db := s.database; db != nil {
		add("an unknown code", shortcode.ErrUnknownCode, func(ctx context.Context) error { return db.RevokeCode(ctx, space, 99) })
		add("no code to reuse", shortcode.ErrExhausted, func(ctx context.Context) error { return errOf(db.ReuseCodes(ctx, space, 5, 0, nil, 0)) })
		add("a held key", nil, func(ctx context.Context) error {
			return errOf(db.Claim(ctx, keyNamed("to finish"), claimWith("rival")))
		})
		add("a finished key", nil, func(ctx context.Context) error { return errOf(db.Claim(ctx, keyNamed("finished"), claimWith("rival"))) })
		add("a repeated finish", nil, func(ctx context.Context) error { return db.Finish(ctx, keyNamed("finished"), "token", nil, time.Hour) })
		add("a stale token", once.ErrStaleToken, func(ctx context.Context) error { return db.Abandon(ctx, keyNamed("absent"), "token") })
	}
	s.wantAllRefused(guard, answers)
	for name, call := range answers {
		if err := call(base.WithGuard(s.ctx, guard)); !errors.Is(err, want[name]) {
			s.Errorf("%s under a guard that holds gave error %v, want %v", name, err, want[name])
		}
	}
}

// guardOnEmptyStore also shows that a guard which holds lets a feature set itself up.
func guardOnEmptyStore(s *suite) {
	guard := base.Guard{Key: "fence", Value: []byte("open")}
	writes := s.writes(coordinator.Entry{Key: "node-0000000000"})
	delete(writes, "DropValues") // with nothing to drop, it only reads
	for name, write := range writes {
		if err := write(base.WithGuard(s.ctx, guard)); !errors.Is(err, base.ErrGuard) {
			s.Errorf("%s gave error %v", name, err)
		}
	}
	s.swap(guard.Key, 0, "open")
	guard.Incarnation = s.get().Incarnation
	ctx := base.WithGuard(s.ctx, guard)
	s.check(errors.Join(s.store.Init(ctx, identity), s.store.CreateTag(ctx, plainTag("orders")), s.store.CreateSpace(ctx, space, nil)))
}

func guardOutlastsRewrites(s *suite) {
	const rounds = 30
	guard, _ := s.fill()
	var group errgroup.Group
	group.Go(func() (err error) {
		for version := int64(1); version <= rounds && err == nil; version++ {
			_, err = s.peer.Swap(s.ctx, guard.Key, version, guard.Value)
		}
		return err
	})
	group.Go(func() (err error) {
		for i := 0; i < rounds && err == nil; i++ {
			err = s.store.UpdateTag(base.WithGuard(s.ctx, guard), "orders", increment)
		}
		return err
	})
	s.check(group.Wait())
	if tag, err := segment.Read(s.ctx, s.store, "orders"); err != nil || tag.Next != 1+rounds {
		s.Errorf("%d increments left %+v and error %v", rounds, tag, err)
	}
}

// limitedTrust has rows that ended an hour ago by the store's clock, and a guard that takes that
// clock to be two hours fast.
func limitedTrust(s *suite) {
	nowMs, db := s.nowMs(), s.database
	endedMs := nowMs - hourMs
	s.check(s.rows.LoadCodes(s.ctx, space, []base.Code{{Number: 1, EndsMs: endedMs}, {Number: 2, EndsMs: nowMs + hourMs}}))
	s.check(s.rows.LoadKeys(s.ctx, []base.Key{
		{Scope: scope, Name: "lapsed", Token: "first", HoldEndsMs: endedMs, ExpiresMs: nowMs + hourMs},
		{Scope: scope, Name: "expired", Token: "first", Finished: true, ExpiresMs: endedMs},
	}))
	trusting := func(latestMs int64) context.Context {
		return base.WithGuard(s.ctx, base.Guard{Incarnation: s.get().Incarnation, LatestMs: latestMs})
	}
	wary, ahead := trusting(nowMs-2*hourMs), trusting(nowMs+2*hourMs)
	claim := func(ctx context.Context, name string) once.Entry {
		entry, err := db.Claim(ctx, keyNamed(name), claimWith("second"))
		s.check(err)
		return entry
	}

	s.wantErr(errOf(db.ReuseCodes(wary, space, 1, 0, nil, 0)), shortcode.ErrExhausted)
	s.wantErr(errOf(db.ReuseCodes(ahead, space, 2, 0, nil, 0)), shortcode.ErrExhausted)
	if entry := claim(wary, "lapsed"); entry.Token != "first" || entry.HoldLeft != time.Hour {
		s.Errorf("a hold that has an hour left by the guard is now %+v", entry)
	}
	// Redis has dropped the expired key by its own clock.
	if _, sweeps := s.store.(coordinator.NumberedStore); sweeps {
		early, earlyErr := db.Sweep(wary, 10)
		entry := claim(wary, "expired")
		due, dueErr := db.Sweep(ahead, 10)
		if s.check(errors.Join(earlyErr, dueErr)); early != 0 || !entry.Finished || due != 1 {
			s.Errorf("swept %d keys early and %d when due, with %+v between", early, due, entry)
		}
	}

	// What is written goes by the store's clock.
	timely := trusting(endedMs)
	s.check(errOf(db.ReuseCodes(timely, space, 1, 0, nil, time.Hour)))
	claim(timely, "lapsed")
	if code, key := s.codes()[0], s.keys()[0]; code.EndsMs < nowMs+hourMs || key.Token != "second" || key.HoldEndsMs < nowMs+hourMs {
		s.Errorf("at %d, an hour's code and hold became %+v and %+v", nowMs, code, key)
	}
}
