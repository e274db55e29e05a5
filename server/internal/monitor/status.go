package monitor

import (
	"context"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/pkg/errcode"
	"github.com/firn-id/firn/server/internal/api"
	"github.com/firn-id/firn/server/internal/reply"
)

const (
	stateReady = "ready"
	// The stores are read at most once in storeCheckInterval, however often /readyz?stores is asked.
	storeCheckInterval = 100 * time.Millisecond
	storeCheckTimeout  = 2 * time.Second
)

// statusReport is the answer of /status.
type statusReport struct {
	Name    string           `json:"name"`
	Ready   bool             `json:"ready"`
	State   string           `json:"state"` // stateReady, or the code with which /readyz fails
	Message string           `json:"message"`
	Version string           `json:"version"`
	Cluster string           `json:"cluster"`
	Layout  api.LayoutReport `json:"layout"`

	EpochEndMs int64 `json:"epochEndMs"`
	UptimeMs   int64 `json:"uptimeMs"`
	IDsIssued  int64 `json:"idsIssued"`

	Workers       []int64 `json:"workers"`
	Spares        []int64 `json:"spares"`
	SpareShortage string  `json:"spareShortage,omitempty"`
	FreeWorkers   int64   `json:"freeWorkers"`
	WorkersLimit  int64   `json:"workersLimit"`
	LeaseSeconds  int64   `json:"leaseSeconds"`

	OnRollback   coordinator.Policy `json:"onRollback"`
	Rollbacks    int64              `json:"rollbacks"`
	LastRollback *rollbackReport    `json:"lastRollback,omitempty"`

	StoreConnected bool    `json:"storeConnected"`
	StoreErrors    int64   `json:"storeErrors"`
	StoreCalls     int64   `json:"storeCalls"`
	StoreSeconds   float64 `json:"storeSeconds"`
	ClockSkewMs    int64   `json:"clockSkewMs"`

	Database   *databaseReport `json:"database,omitempty"`
	StoreWaits waitsReport     `json:"storeWaits"`

	Fences         []fenceReport     `json:"fences"`
	Collisions     []collisionReport `json:"collisions"`
	CollisionCount int64             `json:"collisionCount"`

	Counters *countersReport `json:"counters,omitempty"`
	Codes    *codesReport    `json:"codes,omitempty"`
}

type rollbackReport struct {
	At       string `json:"at"`
	BehindMs int64  `json:"behindMs"`
	Outcome  string `json:"outcome"`
}

func serveHealth(ctx *fasthttp.RequestCtx) error {
	ctx.SuccessString(reply.TypeText, "ok\n")
	return nil
}

func (m *Monitor) serveReady(ctx *fasthttp.RequestCtx) error {
	if m.Router.Draining.Load() {
		return reply.ErrStopping
	}
	check := m.API.IDs.Source.Ready
	if ctx.QueryArgs().Has("stores") {
		check = m.storesAnswer
	}
	if err := check(); err != nil {
		return err
	}
	ctx.SuccessString(reply.TypeText, stateReady+"\n")
	return nil
}

// storesAnswer returns an error unless every store has just answered a read.
func (m *Monitor) storesAnswer() error {
	if m.CheckStores == nil {
		return nil
	}
	last := m.stores.get(storeCheckInterval, func(ctx context.Context) (struct{}, error) {
		ctx, cancel := context.WithTimeout(ctx, storeCheckTimeout)
		defer cancel()
		return struct{}{}, m.CheckStores(ctx)
	})
	if last.err != nil || time.Since(last.at) > storeCheckInterval+readingWait {
		return reply.Errorf(errcode.StoreUnavailable, "a store has failed a read, or not answered it within %s; ask another node", readingWait)
	}
	return nil
}

func (m *Monitor) serveStatus(ctx *fasthttp.RequestCtx) error {
	return reply.JSON(ctx, m.report())
}

func (m *Monitor) report() statusReport {
	status, layout := m.API.IDs.Source.Status(), m.API.IDs.Source.Layout()
	report := statusReport{
		Name:           status.Name,
		Version:        m.Version,
		Cluster:        status.Cluster,
		Layout:         api.ReportLayout(layout),
		EpochEndMs:     layout.End().UnixMilli(),
		WorkersLimit:   layout.Workers(),
		UptimeMs:       time.Since(m.started).Milliseconds(),
		IDsIssued:      m.API.IDs.Issued.Load(),
		Workers:        status.Workers,
		Spares:         status.Spares,
		SpareShortage:  status.SpareShortage,
		FreeWorkers:    status.FreeWorkers,
		LeaseSeconds:   int64(status.LeaseLeft / time.Second),
		OnRollback:     status.OnRollback,
		Rollbacks:      status.Rollbacks,
		StoreConnected: status.StoreConnected,
		StoreErrors:    status.StoreErrors,
		StoreCalls:     status.StoreCalls,
		StoreSeconds:   status.StoreTime.Seconds(),
		ClockSkewMs:    status.ClockSkew.Milliseconds(),
		Database:       m.reportDatabase(),
		StoreWaits:     m.reportWaits(),
		Fences:         m.reportFences(status),
		Collisions:     reportCollisions(status.Collisions),
		CollisionCount: status.CollisionCount,
		Counters:       m.reportCounters(),
		Codes:          m.reportCodes(),
	}
	switch {
	case m.Router.Draining.Load():
		report.State, report.Message = reply.ErrStopping.Code, reply.ErrStopping.Message
	case status.Unavailable != nil:
		report.State, report.Message = string(status.Unavailable.Code), m.Router.Errors.Explain(status.Unavailable).Message
	default:
		report.Ready, report.State = true, stateReady
	}
	if last := status.LastRollback; last != nil {
		report.LastRollback = &rollbackReport{reply.Time(last.At), last.Behind.Milliseconds(), last.Outcome}
	}
	return report
}
