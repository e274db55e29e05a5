package client

import (
	"context"
	"fmt"
	"strconv"
	"strings"
)

const maxKeyBytes = 255

// doKeyed is [Client.do] with an Idempotency-Key, which makes any issuing request safe to repeat.
func (c *Client) doKeyed(ctx context.Context, key string, r request) error {
	if key == "" || len(key) > maxKeyBytes || !isPrintableASCII(key) {
		return fmt.Errorf("idempotency key %.40q: want 1 to %d printable ASCII characters, such as a UUID", key, maxKeyBytes)
	}
	// Without the quotes, spaces at either end would be lost. For such text, Go quotes as RFC 8941 does.
	r.idempotencyKey, r.repeatable, r.leavesTrace = strconv.Quote(key), true, false
	return c.do(ctx, r)
}

func isPrintableASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}
