package main

import (
	"context"
	"fmt"
	"math"
	"slices"
)

// sample is what one contender achieved in one round.
type sample struct{ perSecond, p99Ms float64 }

// trial measures one contender once.
type trial func() (sample, error)

// series is one figure, round by round.
type series []float64

// outcome is one contender's figures.
type outcome struct{ perSecond, p99Ms series }

// interleave runs every trial once a round, and returns their outcomes in the order given. Each
// round starts one trial further on, so that neither drift nor a place in the order favours any.
func interleave(ctx context.Context, rounds int, trials ...trial) ([]outcome, error) {
	outcomes := make([]outcome, len(trials))
	for round := range rounds {
		for turn := range trials {
			if err := context.Cause(ctx); err != nil {
				return nil, err
			}
			i := (round + turn) % len(trials)
			s, err := trials[i]()
			if err != nil {
				return nil, fmt.Errorf("round %d: %w", round+1, err)
			}
			o := &outcomes[i]
			o.perSecond, o.p99Ms = append(o.perSecond, s.perSecond), append(o.p99Ms, s.p99Ms)
		}
	}
	return outcomes, nil
}

// over divides round by round, which cancels what the machine did to both sides.
func (s series) over(baseline series) series {
	ratios := make(series, len(s))
	for i := range s {
		ratios[i] = s[i] / baseline[i%len(baseline)] // a constant is a series of one
	}
	return ratios
}

func (s series) median() float64 { return s.quantile(0.5) }

func (s series) quantile(q float64) float64 {
	sorted := slices.Sorted(slices.Values(s))
	place := q * float64(len(s)-1)
	below, above := sorted[int(place)], sorted[int(math.Ceil(place))]
	return below + (above-below)*(place-math.Floor(place))
}
