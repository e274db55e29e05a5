package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	firnserver "github.com/firn-id/firn/server"
)

// measureTokens finds what tokens cost /id, the longer request included.
func measureTokens(ctx context.Context, r *rig, out *report) error {
	line, secret, err := firnserver.NewToken("bench", []string{"ids"})
	if err != nil {
		return err
	}
	file := filepath.Join(r.dir, "tokens")
	if err := os.WriteFile(file, []byte(line+"\n"), 0o600); err != nil {
		return err
	}
	guarded, guardedErr := r.startFirn(ctx, "--tokens-file", file)
	open, openErr := r.startFirn(ctx)
	if err := errors.Join(guardedErr, openErr); err != nil {
		return err
	}
	outcomes, err := interleave(ctx, r.rounds,
		r.wrkScripted(ctx, guarded.url("/id"), usualConnections, fmt.Sprintf(`wrk.headers.Authorization = "Bearer %s"`, secret)),
		r.wrk(ctx, open.url("/id"), usualConnections))
	if err != nil {
		return err
	}
	out.ratio("`/id` with tokens on, requests/s", outcomes[0].perSecond, "off", outcomes[1].perSecond, atLeast(0.95))
	return nil
}
