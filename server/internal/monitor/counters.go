package monitor

import (
	"cmp"
	"slices"

	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/server/internal/reply"
)

// listedCounters is how many tags /status describes.
const listedCounters = 20

// countersReport is the part of /status on counters. Its size does not grow with their number.
type countersReport struct {
	Tags     int   `json:"tags"`
	Failing  int   `json:"failing"`
	Dry      int   `json:"dry"` // failing, and with nothing buffered
	Issued   int64 `json:"issued"`
	Buffered int64 `json:"buffered"`
	Waiting  int   `json:"waiting"`
	// Top has the failing tags, and then the busiest.
	Top []tagReport `json:"top"`
}

type tagReport struct {
	Name      string       `json:"name"`
	Issued    int64        `json:"issued"`
	Buffered  int64        `json:"buffered"`
	FetchSize int64        `json:"fetchSize"`
	Strict    bool         `json:"strict"`
	Error     *reply.Error `json:"error,omitempty"`
}

// reportCounters returns nil if the node has none.
func (m *Monitor) reportCounters() *countersReport {
	if m.API.Counters.Allocator == nil {
		return nil
	}
	m.surveying.Lock()
	defer m.surveying.Unlock()
	tags := m.API.Counters.Allocator.Status()
	report := &countersReport{Tags: len(tags), Issued: m.API.Counters.Allocator.Served(), Waiting: m.API.Counters.Waiting(), Top: []tagReport{}}
	for _, tag := range tags {
		report.Buffered += tag.Buffered
		if tag.Err != nil {
			report.Failing++
			if tag.Buffered == 0 {
				report.Dry++
			}
		}
	}
	slices.SortFunc(tags, func(a, b segment.Status) int {
		return cmp.Or(cmp.Compare(oneIf(b.Err != nil), oneIf(a.Err != nil)), cmp.Compare(b.Served, a.Served), cmp.Compare(a.Name, b.Name))
	})
	for _, tag := range tags[:min(len(tags), listedCounters)] {
		report.Top = append(report.Top, tagReport{tag.Name, tag.Served, tag.Buffered, tag.FetchSize, tag.Strict, reply.Known(tag.Err)})
	}
	return report
}
