package server

import (
	"github.com/firn-id/firn/pkg/snowflake"
	"github.com/firn-id/firn/server/internal/api"
)

// Decoded is what an ID holds, in the JSON form of /decode/{id}: ID, Time (RFC 3339 in UTC, with
// milliseconds), UnixMs, Datacenter (nil in a layout without that field), Worker and Sequence.
type Decoded api.Decoded

// Decode splits an ID into its parts. It fails for a number that the layout cannot have made.
func Decode(layout snowflake.Layout, id snowflake.ID) (Decoded, error) {
	decoded, err := api.Decode(layout, id)
	return Decoded(decoded), err
}
