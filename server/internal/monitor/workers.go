package monitor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/pkg/errcode"
	"github.com/firn-id/firn/server/internal/reply"
)

const (
	// listedWorkers and maxHolderRunes bound the answer of /workers, whatever the store holds.
	listedWorkers  = 1024
	maxHolderRunes = 128
	workersTimeout = 5 * time.Second
)

var errWorkersUnread = reply.Errorf(errcode.StoreUnavailable, "the store has not listed the workers; try again, or see the node's log")

// workersReport is the answer of /workers.
type workersReport struct {
	Records int `json:"records"`
	// Workers has the first listedWorkers of them.
	Workers []workerReport `json:"workers"`
}

type workerReport struct {
	Worker int64  `json:"worker"`
	Holder string `json:"holder"`
	Role   string `json:"role"`
	// These are nil where the record does not tell.
	HeartbeatAgeMs *int64 `json:"heartbeatAgeMs,omitempty"`
	ClockSkewMs    *int64 `json:"clockSkewMs,omitempty"`
	LeaseSeconds   *int64 `json:"leaseSeconds,omitempty"`
}

func (m *Monitor) serveWorkers(ctx *fasthttp.RequestCtx) error {
	last := m.workers.get(m.MaxAge, m.readWorkers)
	if last.err != nil || last.at.IsZero() {
		return errWorkersUnread
	}
	ctx.Response.Header.Set(fasthttp.HeaderAge, strconv.FormatInt(last.ageSeconds(), 10))
	reply.Bytes(ctx, reply.TypeJSON, last.value)
	return nil
}

// readWorkers returns a workersReport in JSON.
func (m *Monitor) readWorkers(ctx context.Context) ([]byte, error) {
	var workers []coordinator.WorkerInfo
	if m.Workers != nil {
		ctx, cancel := context.WithTimeout(ctx, workersTimeout)
		defer cancel()
		var err error
		if workers, err = m.Workers(ctx); err != nil {
			if !errors.Is(ctx.Err(), context.Canceled) {
				m.Router.Errors.StoreLog.Warn().Err(err).Msg("could not list the workers")
			}
			return nil, err
		}
	}
	storeNow := time.Now().Add(-m.API.IDs.Source.Status().ClockSkew)
	report := workersReport{Records: len(workers), Workers: []workerReport{}}
	for _, worker := range workers[:min(len(workers), listedWorkers)] {
		report.Workers = append(report.Workers, describeWorker(worker, storeNow))
	}
	body, err := json.Marshal(report)
	return append(body, '\n'), err
}

func describeWorker(info coordinator.WorkerInfo, storeNow time.Time) workerReport {
	holder, heartbeat := info.Holder, info.Timestamp
	if holder == "" && info.IP != "" {
		holder = net.JoinHostPort(info.IP, info.Port) // all that Leaf's records have
	}
	report := workerReport{Worker: info.Worker, Holder: fmt.Sprintf("%.*s", maxHolderRunes, holder), Role: info.State}
	if !info.RenewedAt.IsZero() {
		heartbeat, report.ClockSkewMs = info.RenewedAt, new(info.ClockSkew.Milliseconds())
	}
	if !heartbeat.IsZero() {
		report.HeartbeatAgeMs = new(max(storeNow.Sub(heartbeat).Milliseconds(), 0))
	}
	if info.ReservedUntil.After(storeNow) {
		report.LeaseSeconds = new(int64(info.ReservedUntil.Sub(storeNow) / time.Second))
	}
	return report
}
