package coordinator

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/firn-id/firn/coordinator/internal/fence"
	"github.com/firn-id/firn/pkg/snowflake"
)

// app is an application that borrows a worker from any node, and keeps to the clients' rules.
type app struct {
	*process
	loan   Loan // zero while it has none
	markMs int64
}

func (w *world) newApp(name string) *app {
	h := w.newHost(name)
	a := &app{process: &process{host: h, config: h.config, number: len(w.processes), node: new(Node)}}
	w.processes = append(w.processes, a.process)
	return a
}

// ask sends a request to a node from the running task. The request may be late, and its answer lost.
func (a *app) ask(node *process, operate func(*Node) (Loan, error)) (Loan, error) {
	w, caller, nap := a.world, a.running, a.running.nap
	loan, err, lateBy := Loan{}, errSimNetwork, time.Duration(0)
	if w.chance(w.odds.store) {
		lateBy = w.upTo(2 * node.config.Lease)
	}
	if !slices.Contains(a.lenders, node) {
		a.lenders = append(a.lenders, node)
	}
	node.spawn(func() {
		node.Sleep(lateBy)
		answer, failure := operate(node.node)
		w.logf("%s: answers %s with %+v, %v", node, a, answer, failure)
		if caller.nap == nap && !w.chance(w.odds.store) {
			loan, err = answer, failure
			caller.wakeIn(0)
		}
	})
	caller.sleep(min(node.config.Lease, 10*time.Second))
	return loan, err
}

func (a *app) borrow(node *process) (err error) {
	ctx := context.Background()
	a.loan, err = a.ask(node, func(n *Node) (Loan, error) {
		// Not Lend, whose wait for its turn would stop the one thread.
		return n.loanCall(ctx, fence.NeedWorker, func(call loanCall) (Loan, error) { return call.take(ctx, a.config.Name) })
	})
	a.markMs = a.loan.FloorMs
	return err
}

func (a *app) renew(node *process) error {
	old := a.loan
	loan, err := a.ask(node, func(n *Node) (Loan, error) { return n.RenewLoan(context.Background(), old.Worker, old.Token) })
	if a.loan.CeilingMs = max(old.CeilingMs, loan.CeilingMs); errors.Is(err, ErrStaleLoan) {
		a.loan = Loan{}
	}
	return err
}

func (a *app) giveBack(node *process) error {
	old, markMs := a.loan, a.markMs
	a.loan = Loan{}
	_, err := a.ask(node, func(n *Node) (Loan, error) {
		return Loan{}, n.EndLoan(context.Background(), old.Worker, old.Token, markMs)
	})
	return err
}

// issue uses the first whole tick from its clock and its mark on, and reports whether the window has it.
func (a *app) issue() bool {
	layout := a.world.layout
	unitMs, epochMs := layout.Unit().Milliseconds(), layout.Epoch().UnixMilli()
	tick := max((a.UnixMilli()-epochMs)/unitMs, (a.markMs-epochMs+unitMs-1)/unitMs)
	endMs := epochMs + (tick+1)*unitMs
	if endMs > a.loan.CeilingMs {
		return false
	}
	a.markMs = endMs
	a.world.lentIDs++
	a.world.witness(a.process, snowflake.ID((tick*layout.Workers()+a.loan.Worker)*layout.Sequences()))
	return true
}

// runApp starts an application that uses random nodes, until the faults heal.
func (t *trial) runApp() {
	a := t.newApp("app")
	a.offsetMs = t.multiple(t.beat, -20, -2, 0, 0, 3).Milliseconds()
	a.spawn(func() {
		for ; !t.healed; a.Sleep(1 + t.upTo(t.beat)) {
			a.issue()
		}
	})
	a.spawn(func() {
		for ; !t.healed; a.Sleep(1 + t.upTo(t.multiple(t.beat, 2, 2, 2, 2, 30))) {
			nodes := t.live(pick(t.world, t.hosts...))
			switch {
			case len(nodes) == 0 || nodes[0].config.WorkerID != nil:
			case a.loan.Token == "":
				_ = a.borrow(nodes[0])
			case t.chance(0.1):
				_ = a.giveBack(nodes[0])
			case t.chance(0.05):
				a.loan = Loan{} // as if it had been killed
			default:
				_ = a.renew(nodes[0])
			}
		}
	})
}
