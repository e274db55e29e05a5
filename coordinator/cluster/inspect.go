package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/cluster/internal/placement"
	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/coordinator/internal/fence"
)

// inspectTimeout bounds the reading of the pins, and that of each store.
const inspectTimeout = 10 * time.Second

// StoreStatus is one store as an operator sees it.
type StoreStatus struct {
	// Fence has no Raised and no ClockLead, which only a node knows.
	coordinator.Fence
	// Holds has any of "leases", "counters" (with the code spaces) and "keys" (with the stored codes).
	Holds []string
	// Settings are the server's that bear on durability. Risks are the ways in which it can forget a
	// write, each with its fix.
	Settings map[string]string
	Risks    []string
	// Running names the nodes that were checking in when the store last knew. Witnesses names those
	// that used the store before the present fence, and have signed it.
	Running, Witnesses []string
}

// Status reports each store, that of the leases first, and changes nothing. If the cluster has a
// store that the Config does not name, its OnNotice is told. After an error it returns the stores
// that could be read.
func (s *Stores) Status(ctx context.Context) (statuses []StoreStatus, _ error) {
	homes, failure := s.findHomes(ctx)
	for _, opened := range s.all() {
		status, err := statusOf(ctx, opened, homes)
		if err != nil {
			failure = withAddress(opened.Address(), err)
			continue
		}
		statuses = append(statuses, status)
	}
	return statuses, failure
}

// withAddress names the store in an error, unless the error does so already.
func withAddress(address string, err error) error {
	if strings.Contains(err.Error(), address) {
		return err
	}
	return fmt.Errorf("%s: %w", address, err)
}

func (s *Stores) findHomes(ctx context.Context) (placement.Homes, error) {
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	homes, err := placement.FindHomes(ctx, s.zooKeeper, s.database)
	if err != nil {
		return placement.Homes{}, fmt.Errorf("cannot read which store holds what: %w", err)
	}
	for _, notice := range homes.Elsewhere {
		s.config.OnNotice(notice)
	}
	return homes, nil
}

func statusOf(ctx context.Context, opened store, homes placement.Homes) (StoreStatus, error) {
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	report, err := fence.NewOperator(opened).Inspect(ctx)
	if errors.Is(err, base.ErrNoTable) {
		report.Status = fence.Status{Store: opened.Address(), State: "unprotected", Advice: err.Error()}
	} else if err != nil {
		return StoreStatus{}, err
	}
	report.Advice = operatorAdvice(report)
	if report.State == string(fence.Open) && !report.Fence.Exists() && isUnused(ctx, opened) {
		report.Advice = "nothing of firn's is here: the store is new, its address is wrong, or it was wiped; see \"After a wipe\" in docs/reference/recovery.md"
	}
	description, err := opened.Base().Describe(ctx)
	if err != nil {
		return StoreStatus{}, err
	}
	status := StoreStatus{
		Fence: coordinator.Fence(report.Status), Running: report.Running, Witnesses: report.Witnesses,
		Settings: map[string]string{}, Risks: description.Risks,
	}
	for _, setting := range description.Settings {
		status.Settings[setting.Name] = setting.Value
	}
	for _, job := range []struct {
		name string
		home placement.Pinner
	}{{"leases", homes.Leases}, {"counters", homes.Counters}, {"keys", homes.Keys}} {
		if job.home == placement.Pinner(opened) {
			status.Holds = append(status.Holds, job.name)
		}
	}
	return status, nil
}

// isUnused is false if the store does not answer.
func isUnused(ctx context.Context, opened store) bool {
	if snapshot, err := opened.Read(ctx, nil); err != nil || snapshot.Identity != nil {
		return false
	}
	tags, err := opened.TagNames(ctx)
	return err == nil && len(tags) == 0
}

// operatorAdvice replaces a node's advice to try again shortly where waiting alone may not help.
func operatorAdvice(report fence.Report) string {
	switch s := report.Fence; {
	case s.Phase == fence.Open && s.WorkersFenced:
		return "start the nodes; the first sets aside the workers that may be in unknown hands, after the failover grace"
	case (s.Phase == fence.Fenced || s.Phase == fence.InDoubt) && s.ForOperator && len(report.Unsigned) == 0:
		return "start every node that has used the store, then recover the store; if a recovery was interrupted, run it again with the same settings"
	case s.Phase == fence.Fenced:
		return "start any node that is down, with its data folder, and look again after the failover grace; if a folder is gone, see docs/guides/failover.md first"
	}
	return report.Advice
}
