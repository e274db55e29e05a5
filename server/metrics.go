package server

import (
	"bytes"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/common/expfmt"
	"github.com/valyala/fasthttp"
)

const (
	contentTypeMetrics = "text/plain; version=0.0.4; charset=utf-8"
	statusCodeLimit    = 600
)

// metrics counts with bare atomics on the hot path, and leaves the rest to the time of a scrape.
type metrics struct {
	started                      time.Time
	issued, codesIssued, replays atomic.Int64

	requests [routeCount][statusCodeLimit]atomic.Int64
	errors   *prometheus.CounterVec

	scraping sync.Mutex // one scrape at a time bounds their memory
	registry *prometheus.Registry
}

func newMetrics(s *service, conns *connections) *metrics {
	m := &metrics{
		started:  time.Now(),
		registry: prometheus.NewRegistry(),
		errors: prometheus.NewCounterVec(
			prometheus.CounterOpts{Name: "firn_errors_total", Help: "Error responses, by code."}, []string{"code"}),
	}
	m.registry.MustRegister(
		m.errors,
		collector{s, conns},
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{Namespace: "firn"}),
	)
	return m
}

func (s *service) serveMetrics(ctx *fasthttp.RequestCtx) error {
	s.metrics.scraping.Lock()
	defer s.metrics.scraping.Unlock()
	families, err := s.metrics.registry.Gather()
	if err != nil {
		return err
	}
	var text bytes.Buffer
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(&text, family); err != nil {
			return err
		}
	}
	ctx.SetContentType(contentTypeMetrics)
	ctx.Response.SetBodyRaw(text.Bytes()) // raw, so that the connection keeps no buffer of this size
	return nil
}

// collector reads the node's state once per scrape.
type collector struct {
	service *service
	conns   *connections
}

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
	report, counts := c.service.report(), c.service.metrics
	send("build_info", "Always 1; the label is firn's version.", 1, prometheus.Labels{"version": report.Version})
	send("ready", "1 while /readyz succeeds.", oneIf(report.Ready), nil)
	send("ids_issued_total", "Snowflake IDs issued.", float64(counts.issued.Load()), nil)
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
	fences := totalOf(report.Fences)
	send("store_fenced", "1 while a store is fenced, in doubt or moved.", oneIf(fences.fenced), nil)
	send("store_in_doubt", "1 while a store waits for a missing node or for firn store recover.", oneIf(fences.inDoubt), nil)
	send("store_fences_total", "Fences that the node has seen, on all its stores.", float64(fences.raised), nil)
	send("store_unprotected", "1 while a store has no table for a fence.", oneIf(fences.unprotected), nil)
	send("store_clock_lead_seconds", "How far a store's clock has stepped forward, or 0.", float64(fences.clockLeadMs)/1000, nil)
	send("worker_collisions_total", "Workers of this node that were found in another's hands.", float64(report.CollisionCount), nil)
	send("connections", "Open client connections.", float64(c.conns.count()), nil)
	send("connections_limit", "The most client connections allowed.", float64(c.conns.limits.connections), nil)
	send("connections_evicted_total", "Waiting connections closed to make room.", float64(c.conns.evicted.Load()), nil)
	send("connections_refused_total", "Connections refused because all were busy.", float64(c.conns.refused.Load()), nil)
	send("goroutines", "Goroutines: one per connection, and a few more.", float64(runtime.NumGoroutine()), nil)
	if counters := report.Counters; counters != nil {
		send("seq_tags", "Tags that the node has been asked for.", float64(counters.Tags), nil)
		send("seq_tags_failing", "Tags whose last fetch failed.", float64(counters.Failing), nil)
		send("seq_tags_dry", "Failing tags that have no value buffered.", float64(counters.Dry), nil)
		send("seq_values_issued_total", "Values issued, of all tags.", float64(counters.Issued), nil)
		send("seq_values_buffered", "Values reserved and not yet issued, of all tags.", float64(counters.Buffered), nil)
		send("store_requests_waiting", "Requests that wait for the store, for counters, codes or keys.", float64(counters.Waiting), nil)
	}
	if codes := report.Codes; codes != nil {
		send("codes_issued_total", "Codes issued, of all spaces.", float64(counts.codesIssued.Load()), nil)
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
	if c.service.Once != nil {
		send("idempotent_replays_total", "Answers repeated for an Idempotency-Key.", float64(counts.replays.Load()), nil)
	}
	for id, route := range c.service.routes {
		for status := range statusCodeLimit {
			if count := counts.requests[id][status].Load(); count > 0 {
				send("http_requests_total", "Requests, by route and status.", float64(count),
					prometheus.Labels{"route": route.pattern, "status": strconv.Itoa(status)})
			}
		}
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
