package server

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/firn-id/firn/pkg/shortcode"
)

// codesReport is the part of /status on code spaces. Its size does not grow with their number.
type codesReport struct {
	Spaces  int `json:"spaces"`
	Crowded int `json:"crowded"`
	// Top has the fullest spaces.
	Top        []spaceReport `json:"top"`
	AgeSeconds *int64        `json:"ageSeconds,omitempty"` // nil until the store has been read
	Error      *httpError    `json:"error,omitempty"`
}

type spaceReport struct {
	Name     string         `json:"name"`
	Kind     shortcode.Kind `json:"kind"`
	Length   int            `json:"length"`
	Reserved int64          `json:"reserved,string"`
	Capacity string         `json:"capacity"`
	Share    float64        `json:"share"`
	Crowded  bool           `json:"crowded"`
}

// usageCache keeps the last reading of the spaces' usage. It reads only when asked, one reading at
// a time, and in the background, so that a stalled store does not hold up /status.
type usageCache struct {
	codes   *shortcode.Service
	maxAge  time.Duration
	explain func(error) *httpError

	mu              sync.Mutex
	last            codesReport
	readAt, triedAt time.Time
	reading         *usageReading // nil unless one is under way
	stopped         bool
}

type usageReading struct {
	began  time.Time
	cancel context.CancelFunc
	done   chan struct{}
}

// report returns nil if the node has no codes.
func (c *usageCache) report() *codesReport {
	if c.codes == nil {
		return nil
	}
	if reading := c.refresh(); reading != nil {
		select {
		case <-reading.done:
		case <-time.After(usageWait - time.Since(reading.began)):
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	report := c.last
	if report.Top == nil {
		report.Top = []spaceReport{}
	} else {
		report.AgeSeconds = new(int64(time.Since(c.readAt) / time.Second))
	}
	return &report
}

// refresh starts a reading if one is due, and returns the one under way or nil.
func (c *usageCache) refresh() *usageReading {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.reading == nil && !c.stopped && time.Since(c.triedAt) >= c.maxAge {
		ctx, cancel := context.WithCancel(context.Background())
		reading := &usageReading{time.Now(), cancel, make(chan struct{})}
		c.reading = reading
		go func() {
			defer close(reading.done)
			defer cancel()
			c.keep(c.codes.Usage(ctx))
		}()
	}
	return c.reading
}

func (c *usageCache) keep(usages []shortcode.Usage, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reading, c.triedAt = nil, time.Now()
	switch {
	case c.stopped:
	case err != nil:
		c.last.Error = c.explain(err)
	default:
		c.last, c.readAt = summarise(usages), c.triedAt
	}
}

// stop ends the reading under way, so that the store may be closed.
func (c *usageCache) stop() {
	c.mu.Lock()
	reading := c.reading
	c.stopped = true
	c.mu.Unlock()
	if reading != nil {
		reading.cancel()
		<-reading.done
	}
}

func summarise(usages []shortcode.Usage) codesReport {
	report := codesReport{Spaces: len(usages), Top: []spaceReport{}}
	slices.SortStableFunc(usages, func(a, b shortcode.Usage) int { return cmp.Compare(b.Share(), a.Share()) })
	for _, usage := range usages {
		crowded := usage.Share() >= shortcode.CrowdedShare
		if crowded {
			report.Crowded++
		}
		if len(report.Top) < listedSpaces {
			capacity := strconv.FormatUint(uint64(usage.Format.MaxNumber())+1, 10)
			report.Top = append(report.Top, spaceReport{usage.Name, usage.Kind, usage.Format.Length, usage.Reserved, capacity, usage.Share(), crowded})
		}
	}
	return report
}
