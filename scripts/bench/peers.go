package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"

	bwmarrin "github.com/bwmarrin/snowflake"
	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/pkg/snowflake"
)

// The HTTP peers are this program, started again as "bench peer NAME ADDRESS".
const (
	peerCommand  = "peer"
	peerLimit    = "limit"
	peerHomemade = "homemade"
)

func (r *rig) startPeer(ctx context.Context, name string) (*server, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return r.start(ctx, issuesIDs, func(address string) []string { return []string{self, peerCommand, name, address} })
}

func servePeer(name, address string) error {
	switch name {
	case peerLimit:
		return serveLimit(address)
	case peerHomemade:
		return serveHomemade(address)
	}
	return fmt.Errorf("there is no peer %q", name)
}

// serveLimit answers with as many bytes as firn's /id does, headers included, and does no work.
func serveLimit(address string) error {
	generator, err := snowflake.NewFixed(snowflake.Config{}, 0)
	if err != nil {
		return err
	}
	id, err := generator.Next()
	if err != nil {
		return err
	}
	body, header, value := []byte(id.String()+"\n"), []byte(fasthttp.HeaderCacheControl), []byte("no-store")
	limit := fasthttp.Server{NoDefaultServerHeader: true, Handler: func(ctx *fasthttp.RequestCtx) {
		ctx.Response.Header.SetCanonical(header, value)
		ctx.SetBody(body)
	}}
	return limit.ListenAndServe(address)
}

// serveHomemade is the ID service that people write for themselves.
func serveHomemade(address string) error {
	node, err := bwmarrin.NewNode(0)
	if err != nil {
		return err
	}
	http.HandleFunc("/id", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, node.Generate().String()+"\n") // wrk counts what does not arrive
	})
	return http.ListenAndServe(address, nil)
}

// startRedis starts a Redis that keeps nothing on disk, which is its fastest setting.
func (r *rig) startRedis(ctx context.Context) (*server, error) {
	ready := func(s *server) error {
		_, err := converse(s.address, "QUIT\r\n")
		return err
	}
	return r.start(ctx, ready, func(address string) []string {
		host, port, _ := net.SplitHostPort(address)
		return []string{"redis-server", "--bind", host, "--port", port, "--save", "", "--dir", r.dir}
	})
}

// incr loads Redis with INCR, one command at a time on each connection, as wrk does with requests.
func (r *rig) incr(ctx context.Context, redis *server) trial {
	// redis-benchmark takes a count and no duration, so each round is sized by the one before.
	perSecond := 100_000.0
	host, port, _ := net.SplitHostPort(redis.address)
	return func() (sample, error) {
		text, err := output(pinned(ctx, r.loadCore, "redis-benchmark", "-h", host, "-p", port, "-t", "incr", "--csv",
			"-c", strconv.Itoa(usualConnections), "-n", strconv.Itoa(int(perSecond)*r.seconds)))
		if err != nil {
			return sample{}, err
		}
		_, line, _ := strings.Cut(strings.ReplaceAll(text, `"`, ""), "INCR,")
		var s sample
		var skipped float64 // mean, least, p50 and p95
		if _, err := fmt.Sscanf(line, "%f,%f,%f,%f,%f,%f", &s.perSecond, &skipped, &skipped, &skipped, &skipped, &s.p99Ms); err != nil {
			return s, fmt.Errorf("cannot read redis-benchmark's output: %w\n%s", err, text)
		}
		perSecond = s.perSecond
		return s, nil
	}
}
