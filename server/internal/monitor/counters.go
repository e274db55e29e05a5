package monitor

import (
	"cmp"
	"slices"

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
	Name      string `json:"name"`
	Issued    int64  `json:"issued"`
	Buffered  int64  `json:"buffered"`
	FetchSize int64  `json:"fetchSize"`
	Strict    bool   `json:"strict"`
	// Format is set for a tag of business numbers, for which Buffered and FetchSize are not reported.
	Format string       `json:"format,omitempty"`
	Keyed  bool         `json:"keyed,omitempty"`
	Error  *reply.Error `json:"error,omitempty"`
}

// reportCounters returns nil if the node has none.
func (m *Monitor) reportCounters() *countersReport {
	if m.API.Counters.Allocator == nil {
		return nil
	}
	m.surveying.Lock()
	defer m.surveying.Unlock()
	report := &countersReport{Issued: m.API.Counters.Allocator.Served(), Waiting: m.API.Counters.Waiting()}
	tags := []tagReport{}
	add := func(tag tagReport, failure error) {
		if tag.Error = reply.Known(failure); failure != nil {
			report.Failing++
			if tag.Buffered == 0 {
				report.Dry++
			}
		}
		tags, report.Buffered = append(tags, tag), report.Buffered+tag.Buffered
	}
	for _, tag := range m.API.Counters.Allocator.Status() {
		add(tagReport{Name: tag.Name, Issued: tag.Served, Buffered: tag.Buffered, FetchSize: tag.FetchSize, Strict: tag.Strict}, tag.Err)
	}
	if serials := m.API.Counters.Serials; serials != nil {
		for _, tag := range serials.Status() {
			add(tagReport{Name: tag.Name, Issued: tag.Served, Strict: tag.Strict, Format: cmp.Or(tag.Format, "{n}"), Keyed: tag.Keyed}, tag.Err)
			report.Issued += tag.Served
		}
	}
	slices.SortFunc(tags, func(a, b tagReport) int {
		return cmp.Or(cmp.Compare(oneIf(b.Error != nil), oneIf(a.Error != nil)), cmp.Compare(b.Issued, a.Issued), cmp.Compare(a.Name, b.Name))
	})
	report.Tags, report.Top = len(tags), slices.Clone(tags[:min(len(tags), listedCounters)])
	return report
}
