package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/firn-id/firn/pkg/client"
	"github.com/firn-id/firn/pkg/shortcode"
)

const (
	// codeLength makes a tenth of the space outlast the longest run.
	codeLength  = 8
	storedValue = "https://example.com/articles/2026/a-link-that-is-worth-shortening"
)

// measureCodes finds how fast codes are issued as a space fills, and what each store makes of stored ones.
func measureCodes(ctx context.Context, r *rig, out *report) error {
	return errors.Join(measureIssuedCodes(ctx, r, out), r.onEachDatabase(ctx, func(label string, node *server, store []string) error {
		created, resolved, err := r.storedCodeRates(ctx, node, store)
		if err == nil {
			out.figure("Stored codes on "+label+", created/s", created.median(), target{})
			out.figure("Stored codes on "+label+", resolved/s", resolved.median(), target{})
		}
		return err
	}))
}

func measureIssuedCodes(ctx context.Context, r *rig, out *report) error {
	store := r.zkFlags("/" + r.newName())
	node, err := r.startNode(ctx, store...)
	if err != nil {
		return err
	}
	defer node.kill()
	nineTenths := shortcode.Format{Length: codeLength}.MaxNumber() / 10 * 9
	if err := errors.Join(
		r.createSpace(ctx, store, "empty", shortcode.KindIssued),
		r.createSpace(ctx, store, "full", shortcode.KindIssued),
		r.administer(ctx, store, "tag", "advance", shortcode.CounterPrefix+"full", "--to", strconv.FormatInt(nineTenths, 10)),
	); err != nil {
		return err
	}
	batches := func(space string) trial {
		url := node.url("/codes/" + space + "?count=" + strconv.Itoa(batchCount))
		return perValue(r.wrkScripted(ctx, url, usualConnections, `wrk.method = "POST"`))
	}
	outcomes, err := interleave(ctx, r.rounds, batches("empty"), batches("full"))
	if err != nil {
		return err
	}
	empty, full := outcomes[0].perSecond, outcomes[1].perSecond
	out.figure("`/codes/{space}?count=1000`, empty space, codes/s", empty.median(), atLeast(2e6))
	out.ratio("The same at 90% full, codes/s", full, "empty", empty, atLeast(0.95))
	return nil
}

func (r *rig) createSpace(ctx context.Context, store []string, name string, kind shortcode.Kind) error {
	return r.administer(ctx, store, "code", "create", name, "--kind", string(kind), "--length", strconv.Itoa(codeLength))
}

// storedCodeRates creates one code a request, and resolves a thousand codes in turn.
func (r *rig) storedCodeRates(ctx context.Context, node *server, store []string) (created, resolved series, err error) {
	if err := r.createSpace(ctx, store, "links", shortcode.KindStored); err != nil {
		return nil, nil, err
	}
	links, err := client.NewCodeSpace(client.CodeSpaceConfig{Config: client.Config{URLs: []string{node.address}}, Space: "links"})
	if err != nil {
		return nil, nil, err
	}
	defer links.Close()
	codes, err := links.IssueStored(ctx, batchCount, storedValue, 0)
	if err != nil {
		return nil, nil, err
	}
	url := node.url("/codes/links")
	outcomes, err := interleave(ctx, min(r.rounds, storeRounds),
		r.wrkScripted(ctx, url, storeConnections, fmt.Sprintf(`wrk.method, wrk.body = "POST", %q`, storedValue)),
		r.wrkScripted(ctx, url, storeConnections, `local codes, n = {"`+strings.Join(codes, `","`)+`"}, 0
function request() n = n % #codes + 1 return wrk.format("GET", wrk.path .. "/" .. codes[n]) end`))
	if err != nil {
		return nil, nil, err
	}
	return outcomes[0].perSecond, outcomes[1].perSecond, nil
}
