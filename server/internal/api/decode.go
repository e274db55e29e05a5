package api

import (
	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/pkg/snowflake"
	"github.com/firn-id/firn/server/internal/reply"
	"github.com/firn-id/firn/server/internal/route"
)

const decodePrefix = "/decode/"

// Decoded is what an ID holds, in the JSON form of /decode/{id}.
type Decoded struct {
	ID         snowflake.ID `json:"id"`
	Time       string       `json:"time"` // RFC 3339 in UTC, with milliseconds
	UnixMs     int64        `json:"unixMs"`
	Datacenter *int64       `json:"datacenter,omitempty"` // nil in a layout without that field
	Worker     int64        `json:"worker"`
	Sequence   int64        `json:"sequence"`
}

// Decode splits an ID into its parts. It fails for a number that the layout cannot have made.
func Decode(layout snowflake.Layout, id snowflake.ID) (Decoded, error) {
	parts, err := layout.Decode(id)
	if err != nil {
		return Decoded{}, err
	}
	decoded := Decoded{
		ID:       id,
		Time:     reply.Time(parts.Time),
		UnixMs:   parts.Time.UnixMilli(),
		Worker:   parts.Worker,
		Sequence: parts.Sequence,
	}
	if layout.Datacenters() > 1 {
		decoded.Datacenter = &parts.Datacenter
	}
	return decoded, nil
}

func (s *IDs) serveDecode(ctx *fasthttp.RequestCtx) error {
	id, err := snowflake.ParseID(route.Rest(ctx, decodePrefix))
	if err != nil {
		return reply.BadRequest("%v", err)
	}
	decoded, err := Decode(s.Source.Layout(), id)
	if err != nil {
		return reply.BadRequest("%v", err)
	}
	return reply.JSON(ctx, decoded)
}
