package listen

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"testing"
	"time"
)

func TestADirectSocketBehavesAsAnyOther(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	peer, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	defer peer.Close()
	accepted, err := listener.Accept()
	must(t, err)
	socket := direct(accepted)

	must(t, socket.SetReadDeadline(time.Now().Add(time.Millisecond)))
	if _, err := socket.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("a read past its deadline: %v", err)
	}
	must(t, socket.SetReadDeadline(time.Time{}))

	// Far more than the buffers hold, in small writes, so that some are refused or cut short.
	must(t, accepted.(*net.TCPConn).SetWriteBuffer(4096))
	want, echoed := make([]byte, 4<<20), make(chan []byte)
	_, _ = rand.Read(want)
	go func() {
		got, _ := io.ReadAll(io.LimitReader(peer, int64(len(want))))
		_, _ = peer.Write(got)
		_ = peer.Close()
		echoed <- got
	}()
	for piece := range slices.Chunk(want, 3001) {
		_, err := socket.Write(piece)
		must(t, err)
	}
	got, err := io.ReadAll(socket)
	if !bytes.Equal(<-echoed, want) || !bytes.Equal(got, want) || err != nil {
		t.Fatalf("%d of %d bytes came back, %v", len(got), len(want), err)
	}

	must(t, accepted.Close())
	if _, err := socket.Write(want[:1]); !errors.Is(err, net.ErrClosed) {
		t.Fatalf("a write after Close: %v", err)
	}
}
