package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

const usualConnections = 64

// wrkScript has no hook for requests or responses, either of which would slow wrk down.
const wrkScript = `function done(summary, latency)
  local e = summary.errors
  io.write(string.format("summary: %d %d %d %d %d\n", summary.requests, summary.duration,
    latency:percentile(99), e.status, e.connect + e.read + e.write + e.timeout))
end
`

// wrk loads a URL for one round. Any error status, broken connection or timeout fails the trial.
func (r *rig) wrk(ctx context.Context, url string, connections int) trial {
	return r.wrkScripted(ctx, url, connections, "")
}

// wrkScripted is wrk with some Lua that shapes the requests.
func (r *rig) wrkScripted(ctx context.Context, url string, connections int, lua string) trial {
	return r.wrkFor(ctx, r.seconds, url, connections, lua)
}

func (r *rig) wrkFor(ctx context.Context, seconds int, url string, connections int, lua string) trial {
	script := filepath.Join(r.dir, r.newName()+".lua")
	return func() (sample, error) {
		if err := os.WriteFile(script, []byte(wrkScript+lua), 0o600); err != nil {
			return sample{}, err
		}
		text, err := output(pinned(ctx, r.loadCore, "wrk", "--threads", "1", "--connections", strconv.Itoa(connections),
			"--duration", strconv.Itoa(seconds), "--script", script, url))
		if err != nil {
			return sample{}, err
		}
		s, err := parseWrk(text)
		if err != nil {
			return s, fmt.Errorf("wrk on %s: %w", url, err)
		}
		return s, nil
	}
}

func parseWrk(text string) (sample, error) {
	_, line, _ := strings.Cut(text, "summary: ")
	var requests, durationUs, p99Us, refused, broken float64
	if _, err := fmt.Sscan(line, &requests, &durationUs, &p99Us, &refused, &broken); err != nil {
		return sample{}, fmt.Errorf("cannot read its output: %w\n%s", err, text)
	}
	if requests == 0 || refused > 0 || broken > 0 {
		return sample{}, fmt.Errorf("%.0f answers, %.0f with an error status; %.0f socket errors or timeouts", requests, refused, broken)
	}
	return sample{perSecond: requests / durationUs * 1e6, p99Ms: p99Us / 1e3}, nil
}
