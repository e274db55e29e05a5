package cluster

import (
	"errors"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/firn-id/firn/pkg/segment"
)

// An outage changes every tag at once. So many of a kind are named in a period, and the rest counted.
const (
	tagsNamedPerPeriod = 5
	tagLogPeriod       = 10 * time.Second
)

// logCounterChanges returns a segment.Config.OnChange. Each kind of change has its own allowance,
// so that an outage cannot hide a counter that moved back.
func logCounterChanges(log zerolog.Logger) func(tag string, err error) {
	recovered := &tagLog{log: log, level: zerolog.InfoLevel, message: "a counter can reserve values again"}
	failed := &tagLog{log: log, level: zerolog.WarnLevel, message: "a counter cannot reserve values"}
	movedBack := &tagLog{log: log, level: zerolog.ErrorLevel, message: "a counter has moved backwards and is stopped"}
	return func(tag string, err error) {
		switch {
		case err == nil:
			recovered.add(tag, nil)
		case errors.Is(err, segment.ErrMovedBack):
			movedBack.add(tag, err)
		default:
			failed.add(tag, err)
		}
	}
}

// tagLog logs one kind of change.
type tagLog struct {
	log     zerolog.Logger
	level   zerolog.Level
	message string

	mu      sync.Mutex
	changes int // in this period
}

func (l *tagLog) add(tag string, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.changes++; l.changes == 1 {
		time.AfterFunc(tagLogPeriod, l.endPeriod)
	}
	if l.changes <= tagsNamedPerPeriod {
		l.log.WithLevel(l.level).Str("tag", tag).Err(err).Msg(l.message)
	}
}

func (l *tagLog) endPeriod() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if unnamed := l.changes - tagsNamedPerPeriod; unnamed > 0 {
		l.log.WithLevel(l.level).Int("moreTags", unnamed).Msg(l.message)
	}
	l.changes = 0
}
