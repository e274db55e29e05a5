package zkstore

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
)

// ZooKeeper 3.6 and later can read many znodes in one request, at a tenth of the cost of a get for
// each. The library lacks that request, so this file speaks just enough of the protocol for it.
const (
	opGetData      = 4
	opMultiRead    = 22
	opCloseSession = -11
	opNone         = -1 // ends a list of operations, or stands for one that failed
	codeNoNode     = -101
	statBytes      = 68
)

var errMultiRead = errors.New("the server did not read the znodes")

// multiRead returns the data of each znode, and nil for one that does not exist. It opens a session
// of its own with the server of another, since an older server hangs up at the request. Opening is a
// quorum write, so it sees every earlier write. It sends no password, and fails on a private znode.
func (c *connector) multiRead(ctx context.Context, beside *session, paths []string) ([][]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	defer context.AfterFunc(beside.life, cancel)()
	tcp, stream, err := connect(ctx, beside.server, beside.address, c.tls)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = tcp.Close() })

	// The protocol's version, the last zxid seen, the timeout, a session's ID and its password.
	hello := packet{}.int32(0).int64(0).int32(int32(answerTimeout.Milliseconds())).int64(0).text(string(make([]byte, 16)))
	if _, err := exchange(stream, hello.framed(), maxHandshakeBytes); err != nil {
		return nil, err
	}
	// A request starts with its number and kind, and an operation with its kind, "done" and an error.
	read := packet{}.int32(1).int32(opMultiRead)
	for _, at := range paths {
		read = read.int32(opGetData).flag(false).int32(-1).text(at).flag(false) // no watch
	}
	read = read.int32(opNone).flag(true).int32(-1)
	goodbye := packet{}.int32(2).int32(opCloseSession)
	reply, err := exchange(stream, append(read.framed(), goodbye.framed()...), maxReplyBytes)
	if err != nil {
		return nil, err
	}
	return parseMultiRead(reply, len(paths))
}

func parseMultiRead(reply []byte, count int) ([][]byte, error) {
	rest, whole := bytes.NewBuffer(reply), true
	take := func(size int) []byte {
		taken := rest.Next(size)
		whole = whole && len(taken) == size
		return taken
	}
	number := func() int32 {
		if taken := take(4); whole {
			return int32(binary.BigEndian.Uint32(taken))
		}
		return 0
	}
	take(4 + 8) // the request's number and a zxid
	if number() != 0 {
		return nil, errMultiRead
	}
	data := make([][]byte, count)
	for i := range data {
		kind := number()
		take(1 + 4) // "done" and an error
		switch {
		case kind == opGetData:
			data[i] = append([]byte{}, take(int(max(number(), 0)))...)
			take(statBytes)
		case kind != opNone || number() != codeNoNode:
			return nil, errMultiRead
		}
	}
	if !whole {
		return nil, errMultiRead
	}
	return data, nil
}

// exchange sends requests, and returns the first reply.
func exchange(stream io.ReadWriter, requests []byte, maxBytes uint32) ([]byte, error) {
	if _, err := stream.Write(requests); err != nil {
		return nil, err
	}
	var length uint32
	if err := binary.Read(stream, binary.BigEndian, &length); err != nil {
		return nil, err
	}
	if length > maxBytes {
		return nil, errMultiRead
	}
	reply := make([]byte, length)
	_, err := io.ReadFull(stream, reply)
	return reply, err
}

// packet builds a request in ZooKeeper's encoding.
type packet []byte

func (p packet) int32(n int32) packet { return binary.BigEndian.AppendUint32(p, uint32(n)) }
func (p packet) int64(n int64) packet { return binary.BigEndian.AppendUint64(p, uint64(n)) }
func (p packet) text(s string) packet { return append(p.int32(int32(len(s))), s...) }
func (p packet) framed() []byte       { return packet{}.text(string(p)) }

func (p packet) flag(set bool) packet {
	if set {
		return append(p, 1)
	}
	return append(p, 0)
}
