package server

import "time"

const (
	maxCount      = 100_000
	maxParameters = 32
	// maxHeaderBytes covers the request line too. Every connection has a buffer of this size.
	maxHeaderBytes   = 4096
	maxBodyBytes     = 4096
	writeBufferBytes = 1024
	// maxHandshakeBytes has room for a client's certificates. Package tls would buffer 256 KiB.
	maxHandshakeBytes = 16 << 10
	// sendBufferBytes keeps the kernel from taking megabytes for each client that does not read.
	sendBufferBytes = 64 << 10

	// A request beyond either of these is costly.
	usualRequestBytes = 1024
	usualRequestLines = 32
	// A connection keeps its buffers until it has parsed keptRequestBytes of differing requests. The
	// path and query count targetCopies times, which is how often fasthttp stores them.
	keptRequestBytes = 2048
	targetCopies     = 3

	// A batch of up to inlineCount values is built in its connection's own buffer. Any other is
	// streamed, chunkCount values at a time, and is large if it needs more than one chunk.
	inlineCount = 16
	chunkCount  = 1000

	// maxValueBytes covers the longest value with its separator, which is a UUID in JSON.
	maxValueBytes = 40
	// maxKeyedCount of them, and the text around, fit once.MaxResultBytes.
	maxKeyedCount = 1600
	// keyedHold outlasts every wait of a request that has claimed its Idempotency-Key.
	keyedHold = 20 * time.Second

	// listedCounters and listedSpaces are how many of each /status describes.
	listedCounters = 20
	listedSpaces   = 50
	// usageWait is how long /status waits for a reading of the code spaces, from its start.
	usageWait = 250 * time.Millisecond

	defaultMissesPerMinute = 20
	// lookUpQueueTimeout bounds a look-up's wait for the same caller's earlier ones.
	lookUpQueueTimeout = 2 * time.Second

	// trickle is how many requests a gate holds while the node or its store is not keeping up.
	trickle = 8
	// stallMemory outlasts a call to the store, so that the trickle's own timeouts keep a gate narrow.
	stallMemory = 6 * time.Second
	// maxLag is how long a goroutine may wait for a CPU on a node that is keeping up.
	maxLag = 250 * time.Millisecond

	maxConnections = 10_240
	// reservedDescriptors are left for the store's connections and the journal.
	reservedDescriptors = 128
	// shortageSweeps is how long the connection limit stays lowered after descriptors ran out.
	shortageSweeps = 4

	resolveTimeout = 5 * time.Second
	acceptPause    = 10 * time.Millisecond
	// refusalTimeout bounds the sending of the answer to a request that was cut off.
	refusalTimeout = 5 * time.Second
	// lingerTimeout is how long a client has to take in the answer to a request that was cut off.
	lingerTimeout = 500 * time.Millisecond

	// At a stop, requests have stopReadGrace to arrive and stopWriteGrace to be answered. Handlers
	// that still wait on the backend stopHandlerGrace later are left behind.
	stopReadGrace    = 100 * time.Millisecond
	stopWriteGrace   = 2 * time.Second
	stopHandlerGrace = 500 * time.Millisecond
)

// limits are the bounds that depend on the machine, or that tests shrink.
type limits struct {
	connections, costlyRequests int
	// Large batches have their own slots, so that stalled ones do not hold up the rest.
	batches, largeBatches int
	// storeWaits bounds the requests that wait for the store, each of which holds a connection.
	// Counters have that many, and so have codes and keys together, whose store may be another.
	storeWaits int
	// callers is how many tokens and addresses each rate limit remembers.
	callers int
	// These bound the memory of large batches of codes, and of answers to an Idempotency-Key.
	codeBytes, keyedBytes int64
	// usageMaxAge is how long a reading of the code spaces is reused.
	usageMaxAge time.Duration
	timeouts    [phaseCount]time.Duration
	// sweep is how often timeouts are checked.
	sweep time.Duration
}

func defaultLimits() limits {
	connections := connectionLimit(descriptorLimit())
	return limits{
		connections:    connections,
		storeWaits:     max(connections/4, 1),
		callers:        16_384,
		costlyRequests: 512,
		batches:        1024,
		largeBatches:   128,
		codeBytes:      32 << 20,
		keyedBytes:     16 << 20,
		usageMaxAge:    2 * time.Second,
		timeouts: [phaseCount]time.Duration{
			phaseIdle:      2 * time.Minute, // above the minute after which most load balancers hang up
			phaseReading:   5 * time.Second,
			phaseAnswering: 20 * time.Second,
		},
		sweep: 500 * time.Millisecond,
	}
}

func connectionLimit(descriptors uint64) int {
	return int(min(descriptors-min(reservedDescriptors, descriptors/2), maxConnections))
}
