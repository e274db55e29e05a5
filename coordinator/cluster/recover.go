package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/cluster/internal/transfer"
	"github.com/firn-id/firn/coordinator/internal/fence"
)

// ErrNoWitness means that a recovery needs [RecoverConfig.Gap].
var ErrNoWitness = errors.New("no node has told how far the counters had got")

// RecoverConfig sets up a recovery. Its zero value is valid.
type RecoverConfig struct {
	// Gap is how many values each counter and code space skips, beyond what nodes have written back.
	// If it is nil, each skips as much again as was missing and ten steps at least, plus the most
	// that each node which has not signed could hold.
	Gap *int64
	// Grace is how long nodes are given to sign. It should be their FailoverGrace. 0 means the default.
	Grace time.Duration
	// OnProgress, unless nil, is called with no counter moved before the wait for the nodes, and then
	// after each counter.
	OnProgress func(store string, moved, total int)
}

// Recovery is what is to be done to one store, or what was done.
type Recovery struct {
	// Fence is as it stood before the counters were moved.
	coordinator.Fence
	// Witnesses is as in [StoreStatus].
	Witnesses []string
	// Unobserved means that no node was running when the history that the store has kept ends.
	Unobserved bool
	// KeptUntil is when that history ends. It is zero if that is not known.
	KeptUntil time.Time
	// Jumps has every counter, in order of name.
	Jumps []Jump
	// Lifted means that the store is open again.
	Lifted bool
}

// PlanRecovery returns what Recover would do if no further node signed, and writes nothing.
// With [ErrNoWitness] it also returns the plans, without jumps for the store that needs a gap.
func (s *Stores) PlanRecovery(ctx context.Context, config RecoverConfig) ([]Recovery, error) {
	if _, err := s.findHomes(ctx); err != nil { // it gives notice of a store that was left out
		return nil, err
	}
	jobs, err := s.prepareRecovery(ctx, config)
	var plans []Recovery
	for _, job := range jobs {
		plans = append(plans, job.plan)
	}
	return plans, err
}

// Recover brings back the stores that are fenced, or all if none is, as after a restore that nothing
// noticed. It holds each store's fence while nodes sign, moves every counter on, and lifts the fence.
//
// It writes nothing unless PlanRecovery would succeed. After an error it returns what it has done,
// and a store may stay fenced until it is called again, which moves the counters once more.
func (s *Stores) Recover(ctx context.Context, config RecoverConfig) (done []Recovery, _ error) {
	jobs, err := s.prepareRecovery(ctx, config)
	if err != nil {
		return nil, err
	}
	for _, job := range jobs {
		recovery, err := job.run(ctx)
		if done = append(done, recovery); err != nil {
			return done, withAddress(job.operator.Address, err)
		}
	}
	return done, nil
}

// recoveryJob is the recovery of one store.
type recoveryJob struct {
	config   RecoverConfig
	store    store
	operator *fence.Operator
	report   fence.Report
	spaces   spacesByTag
	rooms    map[string]int64
	plan     Recovery
	// hasCounters is false if there is nothing for a gap to move.
	hasCounters bool
	// needsGap is set if the signatures say nothing of the counters.
	needsGap bool
}

// prepareRecovery returns jobs with an error only if that is ErrNoWitness.
func (s *Stores) prepareRecovery(ctx context.Context, config RecoverConfig) ([]*recoveryJob, error) {
	if config.Gap != nil && *config.Gap < 0 || config.Grace < 0 {
		return nil, errors.New("neither the gap nor the grace may be negative")
	}
	var jobs []*recoveryJob
	for _, opened := range s.all() {
		job := &recoveryJob{config: config, store: opened, operator: fence.NewOperator(opened)}
		var err error
		if job.report, err = job.operator.Inspect(ctx); err != nil {
			return nil, withAddress(opened.Address(), err)
		}
		if job.report.Fence.Filling() {
			return nil, &coordinator.UnavailableError{Code: coordinator.CodeStoreFenced,
				Message: fmt.Sprintf("an import or a move into %s has not finished; run that again first", opened.Address())}
		}
		if job.report.Fence.Sealed() {
			return nil, &coordinator.UnavailableError{Code: coordinator.CodeStoreFenced,
				Message: fmt.Sprintf("%s has been moved to %s, and stays fenced for good; use the new store", opened.Address(), job.report.MovedTo)}
		}
		jobs = append(jobs, job)
	}
	isOpen := func(job *recoveryJob) bool { return job.report.Fence.Phase == fence.Open }
	if fenced := slices.DeleteFunc(slices.Clone(jobs), isOpen); len(fenced) > 0 {
		jobs = fenced
	}

	var noWitness error
	for _, job := range jobs {
		if err := job.prepare(ctx); errors.Is(err, ErrNoWitness) {
			noWitness = withAddress(job.operator.Address, err)
		} else if err != nil {
			return nil, withAddress(job.operator.Address, err)
		}
	}
	if err := s.checkUsed(ctx, jobs); err != nil {
		return nil, err
	}
	return jobs, noWitness
}

// checkUsed refuses stores that are empty, as a wrong address or a restore that failed would leave them.
func (s *Stores) checkUsed(ctx context.Context, jobs []*recoveryJob) error {
	if slices.ContainsFunc(jobs, func(job *recoveryJob) bool { return job.report.Fence.Exists() || job.hasCounters }) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	workers, err := coordinator.ListWorkers(ctx, s.Workers())
	if err == nil && len(workers) == 0 {
		err = fmt.Errorf("%s has no workers and no counters, so there is nothing to recover; if it was wiped, restore it first", s.Addresses()[0])
	}
	return err
}

func (j *recoveryJob) prepare(ctx context.Context) (err error) {
	j.plan = recoveryOf(j.report)
	if j.spaces, err = readSpacesByTag(ctx, j.store); err != nil {
		return err
	}
	if j.rooms, err = readRooms(ctx, j.store); err != nil {
		return err
	}
	if j.needsGap, err = transfer.NeedsGap(ctx, j.store, j.report.Fence); err != nil {
		return err
	}
	jumps, err := j.operator.Plan(ctx, j.report.Fence, j.gap(j.report))
	if err != nil {
		return err
	}
	if j.hasCounters = len(jumps) > 0; j.lacksGap(j.report) {
		return ErrNoWitness
	}
	for _, jump := range slices.DeleteFunc(jumps, givesNoValues) {
		j.plan.Jumps = append(j.plan.Jumps, j.describe(jump))
	}
	return nil
}

func (j *recoveryJob) lacksGap(report fence.Report) bool {
	return j.hasCounters && j.config.Gap == nil && (j.needsGap || !report.HasWitness())
}

func (j *recoveryJob) run(ctx context.Context) (Recovery, error) {
	done := recoveryOf(j.report)
	progress := func() {
		if j.config.OnProgress != nil {
			j.config.OnProgress(done.Store, len(done.Jumps), max(len(done.Jumps), len(j.plan.Jumps)))
		}
	}
	progress()
	held, err := j.operator.Hold(ctx, cmp.Or(j.config.Grace, fence.DefaultGrace))
	if err != nil {
		return done, err
	}
	if done = recoveryOf(held); j.lacksGap(held) {
		return done, ErrNoWitness
	}
	// Nodes may have put back a space that the store had lost.
	if j.spaces, err = readSpacesByTag(ctx, j.store); err != nil {
		return done, err
	}
	err = j.operator.Recover(ctx, held.Fence, j.gap(held), func(jump fence.Jump) {
		if !givesNoValues(jump) {
			done.Jumps = append(done.Jumps, j.describe(jump))
		}
		progress()
	})
	done.Lifted = err == nil
	return done, err
}

func recoveryOf(report fence.Report) Recovery {
	recovery := Recovery{Fence: coordinator.Fence(report.Status)}
	if report.Fence.Phase == fence.Open { // what the report has is about an earlier fence
		recovery.Fence = coordinator.Fence{Store: report.Store, State: report.State}
		return recovery
	}
	recovery.Witnesses, recovery.Unobserved = report.Witnesses, report.Fence.NobodyRan
	recovery.KeptUntil = report.KeptUntil()
	return recovery
}
