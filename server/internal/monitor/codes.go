package monitor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/firn-id/firn/pkg/shortcode"
	"github.com/firn-id/firn/server/internal/reply"
)

// listedSpaces is how many code spaces /status describes.
const listedSpaces = 50

// codesReport is the part of /status on code spaces. Its size does not grow with their number.
type codesReport struct {
	Spaces  int `json:"spaces"`
	Crowded int `json:"crowded"`
	// Top has the fullest spaces.
	Top        []spaceReport `json:"top"`
	AgeSeconds *int64        `json:"ageSeconds,omitempty"` // nil until the store has been read
	Error      *reply.Error  `json:"error,omitempty"`
}

type spaceReport struct {
	Name     string         `json:"name"`
	Kind     shortcode.Kind `json:"kind"`
	Length   int            `json:"length"`
	Reserved int64          `json:"reserved,string"`
	Capacity string         `json:"capacity"`
	Share    float64        `json:"share"`
	Crowded  bool           `json:"crowded"`
	// These are left out while they are 0.
	Batched  int64 `json:"batched,omitempty"`
	Redeemed int64 `json:"redeemed,omitempty"`
}

// reportCodes returns nil if the node has no codes.
func (m *Monitor) reportCodes() *codesReport {
	if m.API.Codes.Service == nil {
		return nil
	}
	var last reading[codesReport]
	if database := m.reportDatabase(); database != nil && !database.Connected {
		m.spaces.refresh(m.MaxAge, m.readSpaces) // it would be waited for in vain
		last = m.spaces.latest()
	} else {
		last = m.spaces.get(m.MaxAge, m.readSpaces)
	}
	report := last.value
	if last.at.IsZero() {
		report.Top = []spaceReport{}
	} else {
		report.AgeSeconds = new(last.ageSeconds())
	}
	if failure, ok := errors.AsType[*reply.Error](last.err); ok {
		report.Error = failure
	}
	return &report
}

func (m *Monitor) readSpaces(ctx context.Context) (codesReport, error) {
	usages, err := m.API.Codes.Service.Usage(ctx)
	report := summarise(usages)
	for i := range report.Top {
		tally, failure := m.API.Codes.Service.Tally(ctx, report.Top[i].Name)
		if report.Top[i].Batched, report.Top[i].Redeemed = tally.Batched, tally.Redeemed; failure != nil {
			err = cmp.Or(err, failure)
			break
		}
	}
	switch {
	case err == nil || ctx.Err() != nil:
	case len(usages) > 0:
		report.Error, err = m.explainReading(err), nil // a damaged space does not hide the others
	default:
		err = m.explainReading(err)
	}
	return report, err
}

// explainReading adds no line to the log for an outage that the node is reporting already.
func (m *Monitor) explainReading(err error) *reply.Error {
	if answer := reply.Known(err); answer != nil && !m.API.IDs.Source.Status().StoreConnected {
		return answer
	}
	return m.Router.Errors.Explain(err)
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
			report.Top = append(report.Top, spaceReport{
				Name: usage.Name, Kind: usage.Kind, Length: usage.Format.Length, Reserved: usage.Reserved, Capacity: capacity, Share: usage.Share(), Crowded: crowded,
			})
		}
	}
	return report
}
