package report

import (
	"net"
	"time"

	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/coordinator"
)

// Workers prints the worker records.
func Workers(workers []coordinator.WorkerInfo, asJSON bool) error {
	if asJSON {
		return cli.PrintJSONLines(workers, workerRecord)
	}
	table, now := cli.NewTable(), time.Now()
	table.Row("WORKER", "STATE", "HOLDER", "ADDRESS", "AGE", "RENEWED", "SKEW", "RESERVED UNTIL")
	for _, w := range workers {
		var address, age, renewed, skew string
		if w.IP != "" {
			address = net.JoinHostPort(w.IP, w.Port)
		}
		if !w.Timestamp.IsZero() {
			age = now.Sub(w.Timestamp).Round(time.Second).String()
		}
		if !w.RenewedAt.IsZero() {
			renewed = now.Sub(w.RenewedAt).Round(time.Second).String()
			skew = w.ClockSkew.Round(time.Millisecond).String()
		}
		table.Row(w.Worker, w.State, w.Holder, address, age, renewed, skew, cli.FormatTime(w.ReservedUntil))
	}
	return table.Flush()
}

func workerRecord(w coordinator.WorkerInfo) any {
	var skewMs *int64
	if !w.RenewedAt.IsZero() {
		skewMs = new(w.ClockSkew.Milliseconds())
	}
	return struct {
		Worker        int64  `json:"worker"`
		State         string `json:"state"`
		Holder        string `json:"holder,omitempty"`
		IP            string `json:"ip,omitempty"`
		Port          string `json:"port,omitempty"`
		Timestamp     string `json:"timestamp,omitempty"`
		ReservedUntil string `json:"reservedUntil,omitempty"`
		RenewedAt     string `json:"renewedAt,omitempty"`
		ClockSkewMs   *int64 `json:"clockSkewMs,omitempty"`
		Key           string `json:"key"`
	}{w.Worker, w.State, w.Holder, w.IP, w.Port, cli.FormatTime(w.Timestamp), cli.FormatTime(w.ReservedUntil), cli.FormatTime(w.RenewedAt), skewMs, w.Key}
}
