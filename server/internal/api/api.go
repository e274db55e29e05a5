// Package api serves firn's own routes, with a type and a file for each family of them.
package api

import (
	"bytes"
	"slices"

	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/pkg/once"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/serial"
	"github.com/firn-id/firn/pkg/shortcode"
	"github.com/firn-id/firn/pkg/snowflake"
	"github.com/firn-id/firn/server/internal/admit"
	"github.com/firn-id/firn/server/internal/auth"
	"github.com/firn-id/firn/server/internal/reply"
	"github.com/firn-id/firn/server/internal/route"
)

// IDSource is package server's IDSource, which documents it.
type IDSource interface {
	Next() (snowflake.ID, error)
	AppendRuns(dst []snowflake.Run, count int) ([]snowflake.Run, error)
	Ready() error
	Status() coordinator.Status
	Layout() snowflake.Layout
}

// Limits are the sizes of the pools.
type Limits struct {
	// IDs, counters and codes each have this many streamed batches in flight.
	Batches, LargeBatches int
	// Counters have this many places to wait for the store. So have codes and keys together, whose store may be another.
	// Leases have a quarter as many.
	StoreWaits int
	// These bound the memory of large batches of codes, and of answers to an Idempotency-Key.
	CodeBytes, KeyedBytes int
}

// DefaultLimits returns the limits for a node that allows so many connections.
func DefaultLimits(connections int) Limits {
	return Limits{Batches: 1024, LargeBatches: 128, StoreWaits: max(connections/4, 1), CodeBytes: 32 << 20, KeyedBytes: 16 << 20}
}

// Config is what the routes answer from. Counters, Serials, Codes, Keys and the rates may be nil.
type Config struct {
	IDs      IDSource
	Counters *segment.Allocator
	Serials  serial.Issuer
	Codes    *shortcode.Service
	Keys     *once.Keeper
	// These are the rates of failed code look-ups for addresses and for tokens. Caller says whose they are.
	Misses, TokenMisses *admit.Rate
	Caller              func(*fasthttp.RequestCtx) admit.Caller
	Limits              Limits
}

// API is the families of routes.
type API struct {
	IDs      *IDs
	Counters *Counters
	Codes    *Codes
	Keys     *Keys
	Leases   *Leases
}

// New gives each family its pools.
func New(c Config) *API {
	batches := func() reply.Batches {
		return reply.Batches{Usual: admit.NewPool(c.Limits.Batches), Large: admit.NewPool(c.Limits.LargeBatches)}
	}
	counterWaits, databaseWaits := admit.NewPool(c.Limits.StoreWaits), admit.NewPool(c.Limits.StoreWaits)
	lender, _ := c.IDs.(Lender)
	return &API{
		Leases:   &Leases{lender: lender, waits: waitsIn(admit.NewPool(c.Limits.StoreWaits/4 + 1))},
		IDs:      &IDs{Source: c.IDs, batches: batches()},
		Counters: &Counters{Allocator: c.Counters, Serials: c.Serials, batches: batches(), waits: waitsIn(counterWaits), lookUps: admit.NewPool(c.Limits.StoreWaits*3/4 + 1)},
		Codes:    &Codes{Service: c.Codes, batches: batches(), memory: admit.NewPool(c.Limits.CodeBytes), waits: waitsIn(databaseWaits), misses: c.Misses, tokenMisses: c.TokenMisses, caller: c.Caller},
		Keys:     &Keys{Keeper: c.Keys, memory: admit.NewPool(c.Limits.KeyedBytes), waits: waitsIn(databaseWaits)},
	}
}

// Routes returns the routes of every family. Each is also described in openapi.json.
func (a *API) Routes() []route.Route {
	return slices.Concat(a.IDs.routes(a.Keys), a.Counters.routes(a.Keys), a.Codes.routes(a.Keys), a.Keys.routes(), a.Leases.routes(),
		[]route.Route{{Pattern: "/openapi.json", Methods: route.Read, Access: route.Access{AnyOf: auth.Any}, Handle: serveOpenAPI}})
}

func isOneSegment(rest []byte) bool { return !bytes.Contains(rest, []byte("/")) }

// Waiting returns how many requests of all families are waiting for a store.
func (a *API) Waiting() int {
	return a.Counters.Waiting() + a.Keys.waits.Holders() + a.Leases.waits.Holders()
}
