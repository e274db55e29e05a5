package server

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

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

// report returns nil if the node has no codes.
func (c *usageCache) report() *codesReport {
	if c.codes == nil {
		return nil
	}
	last := c.spaces.get(c.maxAge, c.readSpaces)
	report := last.value
	if last.at.IsZero() {
		report.Top = []spaceReport{}
	} else {
		report.AgeSeconds = new(last.ageSeconds())
	}
	if failure, ok := errors.AsType[*httpError](last.err); ok {
		report.Error = failure
	}
	return &report
}

func (c *usageCache) readSpaces(ctx context.Context) (codesReport, error) {
	usages, err := c.codes.Usage(ctx)
	report := summarise(usages)
	switch {
	case err == nil || ctx.Err() != nil:
	case len(usages) > 0:
		report.Error, err = c.explain(err), nil // a damaged space does not hide the others
	default:
		err = c.explain(err)
	}
	return report, err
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
