package monitor

import (
	"bytes"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/common/expfmt"
	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/server/internal/reply"
)

func (m *Monitor) newRegistry() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{m}, collectors.NewProcessCollector(collectors.ProcessCollectorOpts{Namespace: "firn"}))
	return registry
}

func (m *Monitor) serveMetrics(ctx *fasthttp.RequestCtx) error {
	m.scraping.Lock()
	defer m.scraping.Unlock()
	families, err := m.registry.Gather()
	if err != nil {
		return err
	}
	var text bytes.Buffer
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(&text, family); err != nil {
			return err
		}
	}
	reply.Bytes(ctx, "text/plain; version=0.0.4; charset=utf-8", text.Bytes())
	return nil
}

// collector reads the node's state once per scrape, so that requests only count with bare atomics.
type collector struct{ *Monitor }

// Describe sends nothing, which lets Collect name its metrics as it goes.
func (collector) Describe(chan<- *prometheus.Desc) {}

// Collect sends the present values.
func (c collector) Collect(out chan<- prometheus.Metric) {
	send := func(name, help string, value float64, labels prometheus.Labels) {
		kind := prometheus.GaugeValue
		if strings.HasSuffix(name, "_total") {
			kind = prometheus.CounterValue
		}
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("firn_"+name, help, nil, labels), kind, value)
	}
	report, connections := c.report(), c.Connections()
	send("build_info", "Always 1; the label is firn's version.", 1, prometheus.Labels{"version": report.Version})
	send("ready", "1 while /readyz succeeds.", oneIf(report.Ready), nil)
	send("ids_issued_total", "Snowflake IDs issued.", float64(report.IDsIssued), nil)
	send("workers", "Workers that the node issues from.", float64(len(report.Workers)), nil)
	send("spares", "Workers held for a clock rollback.", float64(len(report.Spares)), nil)
	send("free_workers", "Workers that could be claimed, at the last look.", float64(report.FreeWorkers), nil)
	send("workers_limit", "Workers that the layout has room for.", float64(report.WorkersLimit), nil)
	send("epoch_remaining_seconds", "How long until the layout's time field runs out.", float64(report.EpochEndMs-time.Now().UnixMilli())/1000, nil)
	send("lease_seconds", "How long the node can issue without its store.", float64(report.LeaseSeconds), nil)
	send("rollbacks_total", "Clock rollbacks seen.", float64(report.Rollbacks), nil)
	send("clock_skew_seconds", "How far the node's clock is ahead of the store's.", float64(report.ClockSkewMs)/1000, nil)
	send("store_connected", "1 while the store answers.", oneIf(report.StoreConnected), nil)
	send("store_errors_total", "Heartbeats that failed.", float64(report.StoreErrors), nil)
	storeCalls := prometheus.NewDesc("firn_store_call_duration_seconds", "Calls to the store for worker leases.", nil, nil)
	out <- prometheus.MustNewConstSummary(storeCalls, uint64(report.StoreCalls), report.StoreSeconds, nil)
	for _, times := range report.StoreWaits.Families {
		out <- waitHistogram(times)
	}
	if database := report.Database; database != nil {
		send("database_connected", "1 while the database takes the node's check-ins.", oneIf(database.Connected), nil)
		send("database_errors_total", "Check-ins with the database that failed.", float64(database.Errors), nil)
		send("database_write_seconds", "How long the last check-in that succeeded took.", database.WriteMs/1000, nil)
	}
	fences := totalOf(report.Fences)
	send("store_fenced", "1 while a store is fenced, in doubt or moved.", oneIf(fences.fenced), nil)
	send("store_in_doubt", "1 while a store waits for a missing node or for firn store recover.", oneIf(fences.inDoubt), nil)
	send("store_fences_total", "Fences that the node has seen, on all its stores.", float64(fences.raised), nil)
	send("store_unprotected", "1 while a store has no table for a fence.", oneIf(fences.unprotected), nil)
	send("store_clock_lead_seconds", "How far a store's clock has stepped forward, or 0.", float64(fences.clockLeadMs)/1000, nil)
	send("worker_collisions_total", "Workers of this node that were found in another's hands.", float64(report.CollisionCount), nil)
	send("connections", "Open client connections.", float64(connections.Open), nil)
	send("connections_limit", "The most client connections allowed.", float64(connections.Limit), nil)
	send("connections_evicted_total", "Waiting connections closed to make room.", float64(connections.Evicted), nil)
	send("connections_refused_total", "Connections refused because all were busy.", float64(connections.Refused), nil)
	send("goroutines", "Goroutines: one per connection, and a few more.", float64(runtime.NumGoroutine()), nil)
	if counters := report.Counters; counters != nil {
		send("seq_tags", "Tags that the node has been asked for.", float64(counters.Tags), nil)
		send("seq_tags_failing", "Tags whose last fetch failed.", float64(counters.Failing), nil)
		send("seq_tags_dry", "Failing tags that have no value buffered.", float64(counters.Dry), nil)
		send("seq_values_issued_total", "Values issued, of all tags.", float64(counters.Issued), nil)
		send("seq_values_buffered", "Values reserved and not yet issued, of all tags.", float64(counters.Buffered), nil)
		send("store_requests_waiting", "Requests that wait for the store, for counters, codes or keys.", float64(c.API.Waiting()), nil)
	}
	if codes := report.Codes; codes != nil {
		send("codes_issued_total", "Codes issued, of all spaces.", float64(c.API.Codes.Issued.Load()), nil)
		if codes.AgeSeconds != nil {
			send("code_usage_age_seconds", "The age of the figures on code spaces.", float64(*codes.AgeSeconds), nil)
			send("code_spaces", "Code spaces in the store.", float64(codes.Spaces), nil)
			send("code_spaces_crowded", "Code spaces that are at least 70% used.", float64(codes.Crowded), nil)
		}
		for _, space := range codes.Top {
			labels := prometheus.Labels{"space": space.Name}
			send("code_space_used_ratio", "The part of a space that is reserved, for the fullest spaces.", space.Share, labels)
			send("code_space_crowded", "1 if the space is at least 70% used.", oneIf(space.Crowded), labels)
		}
	}
	if c.API.Keys.Keeper != nil {
		send("idempotent_replays_total", "Answers repeated for an Idempotency-Key.", float64(c.API.Keys.Replays.Load()), nil)
	}
	for code, count := range c.Router.Errors.Failures() {
		send("errors_total", "Error responses, by code.", float64(count), prometheus.Labels{"code": code})
	}
	c.Router.EachCount(func(pattern string, status int, count int64) {
		send("http_requests_total", "Requests, by route and status.", float64(count), prometheus.Labels{"route": pattern, "status": strconv.Itoa(status)})
	})
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
