package api

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"

	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/pkg/errcode"
	"github.com/firn-id/firn/pkg/snowflake"
	"github.com/firn-id/firn/server/internal/auth"
	"github.com/firn-id/firn/server/internal/reply"
	"github.com/firn-id/firn/server/internal/route"
)

const leasesPrefix = "/leases/"

var errNoLender = reply.Errorf(errcode.NotSupported, "this node lends no workers")

// Lender is a source of IDs that also leases workers to applications, as a [coordinator.Node] does.
type Lender interface {
	Lend(ctx context.Context, name string) (coordinator.Loan, error)
	RenewLoan(ctx context.Context, worker int64, token string) (coordinator.Loan, error)
	EndLoan(ctx context.Context, worker int64, token string, markMs int64) error
}

// Leases serves workers to applications that issue IDs by themselves.
type Leases struct {
	lender Lender // nil if the source of IDs is none
	waits  storeWaits
}

// leaseRequest is the body of any of the routes.
type leaseRequest struct {
	Name, Token string
	MarkMs      *int64
}

type leaseReport struct {
	Worker       int64        `json:"worker"`
	Token        string       `json:"token"`
	FloorMs      int64        `json:"floorMs"`
	CeilingMs    int64        `json:"ceilingMs"`
	RenewAfterMs int64        `json:"renewAfterMs"`
	Datacenter   int64        `json:"datacenter"`
	Layout       LayoutReport `json:"layout"`
}

// LayoutReport is a layout in JSON.
type LayoutReport struct {
	Fields  string `json:"fields"`
	EpochMs int64  `json:"epochMs"`
	UnitMs  int64  `json:"unitMs"`
}

// ReportLayout describes a layout.
func ReportLayout(layout snowflake.Layout) LayoutReport {
	return LayoutReport{layout.String(), layout.Epoch().UnixMilli(), layout.Unit().Milliseconds()}
}

func (s *Leases) routes() []route.Route {
	access := route.Access{AnyOf: auth.Leases}
	return []route.Route{
		{Pattern: "/leases", Methods: []string{fasthttp.MethodPost}, Access: access, Handle: s.serve},
		{Pattern: leasesPrefix + "{worker}", Methods: []string{fasthttp.MethodPut, fasthttp.MethodDelete}, Access: access, Handle: s.serve},
	}
}

func (s *Leases) serve(ctx *fasthttp.RequestCtx) error {
	if s.lender == nil {
		return errNoLender
	}
	var body leaseRequest
	if json.Unmarshal(ctx.PostBody(), &body) != nil { // its error may quote the token
		return reply.BadRequest(`the body: want JSON such as {"name":"orders-1"}, {"token":"..."} or {"token":"...","markMs":1798000000000}`)
	}
	return s.waits.withSlot(ctx, func(wait context.Context) error {
		loan, err := s.call(wait, ctx, body)
		switch {
		case errors.Is(err, coordinator.ErrStaleLoan):
			return reply.Errorf(errcode.StaleToken, "%v", err)
		case errors.Is(err, coordinator.ErrBadName):
			return reply.BadRequest("%v", err)
		case err != nil || ctx.IsDelete():
			return err
		}
		return reply.JSON(ctx, leaseReport{
			loan.Worker, loan.Token, loan.FloorMs, loan.CeilingMs, loan.RenewAfter.Milliseconds(), loan.Datacenter, ReportLayout(loan.Layout),
		})
	})
}

func (s *Leases) call(wait context.Context, ctx *fasthttp.RequestCtx, body leaseRequest) (none coordinator.Loan, err error) {
	if ctx.IsPost() {
		ctx.SetStatusCode(fasthttp.StatusCreated)
		return s.lender.Lend(wait, body.Name)
	}
	text := route.Rest(ctx, leasesPrefix)
	worker, err := strconv.ParseUint(text, 10, 63)
	switch {
	case err != nil:
		return none, reply.BadRequest("worker %.40q: want the number from the lease", text)
	case body.Token == "":
		return none, reply.BadRequest("the body has no token; send the one from the lease")
	case ctx.IsPut():
		return s.lender.RenewLoan(wait, int64(worker), body.Token)
	case body.MarkMs == nil:
		return none, reply.BadRequest("the body has no markMs; send the end of the last tick that was used, in Unix ms, or the lease's floorMs")
	}
	ctx.SetStatusCode(fasthttp.StatusNoContent)
	return none, s.lender.EndLoan(wait, int64(worker), body.Token, *body.MarkMs)
}
