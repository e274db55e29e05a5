package coordinator

import (
	"fmt"
	"testing"
	"time"
)

// unavailable counts the workers that a healthy newcomer could not take.
func (s story) unavailable() (count int) {
	for worker := range s.store.current().Entries {
		if !s.record(worker).free(s.trueMs(), s.trueMs()) {
			count++
		}
	}
	return count
}

func TestALeaseWithNoJournalStartsShortAndGrows(t *testing.T) {
	s := newStory(t, 3, time.Millisecond)
	p := s.start(s.host("a", func(c *Config) { c.DataDir = "" }))
	if left := p.node.Status().LeaseLeft; left > 15*time.Second || left < 14*time.Second {
		t.Errorf("the first lease is %s", left)
	}
	s.run(65 * time.Second)
	if left := p.node.Status().LeaseLeft; left < 59*time.Minute {
		t.Errorf("after a minute the lease is %s", left)
	}
	if left := s.start(s.host("b")).node.Status().LeaseLeft; left < 59*time.Minute {
		t.Errorf("with a journal the first lease is %s", left)
	}
}

func TestACrashLoopLeavesThePoolToOthers(t *testing.T) {
	for name, next := range map[string]func(story, int) *host{
		"no journal":          func(s story, _ int) *host { return s.host("loop", func(c *Config) { c.DataDir = "" }) },
		"a journal that goes": func(s story, _ int) *host { return s.host("loop") },
		"a new name each time": func(s story, i int) *host {
			return s.host(fmt.Sprint("loop", i), func(c *Config) { c.DataDir = "" })
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, most := newStory(t, 5, time.Millisecond), 32/8
			if name == "a new name each time" {
				most = 24
			}
			for i := range 60 {
				s.start(next(s, i)).kill()
				if got := s.unavailable(); got > most {
					t.Fatalf("%d workers are reserved after %d starts", got, i+1)
				}
			}
			s.issue(s.start(s.host("healthy")))
			p := s.start(next(s, 0))
			s.run(20 * time.Second)
			s.issue(p)
		})
	}
}

func TestAFlappingClockLeavesThePoolToOthers(t *testing.T) {
	s := newStory(t, 5, time.Millisecond)
	a := s.host("flapping")
	p := s.start(a)
	for range 40 {
		a.stepClock(5 * time.Minute)
		s.run(3 * time.Second)
		_, _ = s.try(p, 1)
		a.stepClock(-5 * time.Minute)
		s.run(3 * time.Second)
		_, _ = s.try(p, 1)
	}
	s.wantRefusal(p, CodeClockRollback)
	if got := s.unavailable(); got > 32/8 {
		t.Errorf("%d workers are reserved", got)
	}
	s.issue(s.start(s.host("healthy")))
}

func TestLiveNamesakesAreNotCapped(t *testing.T) {
	s := newStory(t, 5, time.Millisecond)
	for range 8 {
		p := s.start(s.host("same"))
		s.run(7 * time.Second)
		s.issue(p)
	}
}
