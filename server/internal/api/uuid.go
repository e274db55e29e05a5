package api

import (
	"github.com/google/uuid"
	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/server/internal/reply"
	"github.com/firn-id/firn/server/internal/route"
)

const uuidTextBytes = 36

var (
	jsonUUID  = reply.JSONValue("uuid")
	jsonUUIDs = reply.JSONList("uuids")
)

// serveUUID needs no worker, so it answers while the node cannot issue IDs.
func (s *IDs) serveUUID(ctx *fasthttp.RequestCtx) error {
	shape, count, err := route.ShapeAndCount(ctx, jsonUUID, jsonUUIDs)
	if err != nil {
		return err
	}
	generate, err := versionParam(ctx)
	if err != nil || ctx.IsHead() {
		return err
	}
	return s.batches.Send(ctx, shape, generate, count)
}

func versionParam(ctx *fasthttp.RequestCtx) (uuidValues, error) {
	version, given, err := route.Param(ctx, "version")
	switch {
	case !given, string(version) == "7":
		return uuid.NewV7, err
	case string(version) == "4":
		return uuid.NewRandom, nil
	}
	return nil, reply.BadRequest("version %.40q: want 7 or 4", version)
}

// uuidValues makes each UUID of a batch as it is sent.
type uuidValues func() (uuid.UUID, error)

func (uuidValues) Reserve(count int) (int, error) { return count * uuidTextBytes, nil }

func (generate uuidValues) AppendNext(dst []byte, count int, separator string) []byte {
	for range count {
		// The only error would be crypto/rand's, which never returns one.
		dst = append(append(dst, uuid.Must(generate()).String()...), separator...)
	}
	return dst
}
