package monitor

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/firn-id/firn/server/internal/api"
)

// databaseReport is the part of /status on the database's health.
type databaseReport struct {
	Store     string  `json:"store"`
	Connected bool    `json:"connected"`
	Errors    int64   `json:"errors"`
	WriteMs   float64 `json:"writeMs"`
	SilentMs  int64   `json:"silentMs"`
}

// reportDatabase returns nil if the node has no database.
func (m *Monitor) reportDatabase() *databaseReport {
	if m.Database == nil {
		return nil
	}
	health := m.Database()
	if health == nil {
		return nil
	}
	return &databaseReport{health.Store, health.Connected, health.Errors, milliseconds(health.WriteTime), health.Silence.Milliseconds()}
}

// waitsReport is the part of /status on how long requests have waited for a store.
type waitsReport struct {
	BoundsMs []float64       `json:"boundsMs"`
	Families []api.WaitTimes `json:"families"`
}

func (m *Monitor) reportWaits() waitsReport {
	report := waitsReport{Families: m.API.WaitTimes()}
	for _, bound := range api.WaitBounds {
		report.BoundsMs = append(report.BoundsMs, milliseconds(bound))
	}
	return report
}

func waitHistogram(times api.WaitTimes) prometheus.Metric {
	upTo, count := map[float64]uint64{}, uint64(0)
	for i, bound := range api.WaitBounds {
		count += times.Buckets[i]
		upTo[bound.Seconds()] = count
	}
	description := prometheus.NewDesc("firn_store_wait_duration_seconds", "Waits of requests for a store, by family of routes.",
		nil, prometheus.Labels{"family": times.Family})
	return prometheus.MustNewConstHistogram(description, times.Count, times.Seconds, upTo)
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }
