package listen

import "time"

// The bounds on a request's line and headers together, and on its body.
const (
	DefaultHeaderBytes = 16 << 10
	LeastHeaderBytes   = 4 << 10
	MostHeaderBytes    = 256 << 10
	MaxBodyBytes       = 4096
)

const (
	maxConnections = 10_240
	// reservedDescriptors are left for the store's connections and the journal.
	reservedDescriptors = 128

	writeBufferBytes = 1024
	// sendBufferBytes keeps the kernel from taking megabytes for each client that does not read.
	sendBufferBytes = 64 << 10

	// refusalTimeout bounds the sending of the answer to a request that could not be read.
	refusalTimeout = 5 * time.Second
	// lingerTimeout is how long the client then has to take that answer in.
	lingerTimeout = 500 * time.Millisecond

	// At a stop, requests have stopReadGrace to arrive and stopWriteGrace to be answered. Handlers
	// that still wait on the backend stopHandlerGrace later are left behind.
	stopReadGrace    = 100 * time.Millisecond
	stopWriteGrace   = 2 * time.Second
	stopHandlerGrace = 500 * time.Millisecond
)

// Limits are the bounds that depend on the machine or the operator, or that tests shrink.
type Limits struct {
	Connections, HeaderBytes int
	// IdleBytes is the memory for read buffers that connections keep between requests.
	IdleBytes int
	// ArrivingBytes is the memory for requests and TLS handshakes that have come only in part.
	ArrivingBytes int
	// LargeBytes is the memory for large requests that are being answered.
	LargeBytes int

	IdleTimeout, ReadTimeout, AnswerTimeout time.Duration
	// Sweep is how often timeouts are checked.
	Sweep time.Duration
}

// DefaultLimits returns the limits for this process.
func DefaultLimits() Limits {
	return Limits{
		Connections:   connectionLimit(descriptorLimit()),
		HeaderBytes:   DefaultHeaderBytes,
		IdleBytes:     16 << 20,
		ArrivingBytes: 32 << 20,
		LargeBytes:    32 << 20,
		IdleTimeout:   2 * time.Minute, // above the minute after which most load balancers hang up
		ReadTimeout:   5 * time.Second,
		AnswerTimeout: 20 * time.Second,
		Sweep:         500 * time.Millisecond,
	}
}

func connectionLimit(descriptors uint64) int {
	return int(min(descriptors-min(reservedDescriptors, descriptors/2), maxConnections))
}
