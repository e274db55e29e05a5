package server

import (
	"time"

	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/coordinator"
)

const stateReady = "ready"

// statusReport is the answer of /status.
type statusReport struct {
	Name    string       `json:"name"`
	Ready   bool         `json:"ready"`
	State   string       `json:"state"` // stateReady, or the code with which /readyz fails
	Message string       `json:"message"`
	Version string       `json:"version"`
	Cluster string       `json:"cluster"`
	Layout  layoutReport `json:"layout"`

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

	Fences         []fenceReport     `json:"fences"`
	Collisions     []collisionReport `json:"collisions"`
	CollisionCount int64             `json:"collisionCount"`

	Counters *countersReport `json:"counters,omitempty"`
	Codes    *codesReport    `json:"codes,omitempty"`
}

type layoutReport struct {
	Fields  string `json:"fields"`
	EpochMs int64  `json:"epochMs"`
	UnitMs  int64  `json:"unitMs"`
}

type rollbackReport struct {
	At       string `json:"at"`
	BehindMs int64  `json:"behindMs"`
	Outcome  string `json:"outcome"`
}

func serveHealth(ctx *fasthttp.RequestCtx) error {
	ctx.SuccessString(contentTypeText, "ok\n")
	return nil
}

func (s *service) serveReady(ctx *fasthttp.RequestCtx) error {
	if s.draining.Load() {
		return errStopping
	}
	if err := s.IDs.Ready(); err != nil {
		return err
	}
	ctx.SuccessString(contentTypeText, stateReady+"\n")
	return nil
}

func (s *service) serveStatus(ctx *fasthttp.RequestCtx) error {
	return sendLongJSON(&ctx.Response, s.report())
}

func (s *service) report() statusReport {
	status, layout := s.IDs.Status(), s.IDs.Layout()
	report := statusReport{
		Name:           status.Name,
		Version:        s.options.Version,
		Cluster:        status.Cluster,
		Layout:         layoutReport{layout.String(), layout.Epoch().UnixMilli(), layout.Unit().Milliseconds()},
		EpochEndMs:     layout.End().UnixMilli(),
		WorkersLimit:   layout.Workers(),
		UptimeMs:       time.Since(s.metrics.started).Milliseconds(),
		IDsIssued:      s.metrics.issued.Load(),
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
		Fences:         s.reportFences(status),
		Collisions:     reportCollisions(status.Collisions),
		CollisionCount: status.CollisionCount,
		Counters:       s.reportCounters(),
		Codes:          s.usage.report(),
	}
	switch {
	case s.draining.Load():
		report.State, report.Message = errStopping.Code, errStopping.Message
	case status.Unavailable != nil:
		report.State, report.Message = string(status.Unavailable.Code), s.translate(status.Unavailable).Message
	default:
		report.Ready, report.State = true, stateReady
	}
	if last := status.LastRollback; last != nil {
		report.LastRollback = &rollbackReport{formatTime(last.At), last.Behind.Milliseconds(), last.Outcome}
	}
	return report
}
