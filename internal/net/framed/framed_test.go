package framed

import (
	"bufio"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/wrapperspb"
)

var fixed, varint = Format{Max: 1 << 20}, Format{Varint: true, Max: 1 << 20}

func TestMessagesOfEverySizeArriveInOrder(t *testing.T) {
	sizes := []int{0, 1, 200, joinLimit, 5, 5, trustedLength + 1, 7}
	for _, format := range []Format{fixed, varint} {
		near, far := net.Pipe()
		sender, receiver := NewConn(NewQueue(near), format, 16), NewConn(NewQueue(far), format, 16)
		for _, size := range sizes {
			sender.Send(wrapperspb.Bytes(make([]byte, size)))
		}
		go sender.Close(time.Now().Add(time.Minute))
		var m wrapperspb.BytesValue
		for _, size := range sizes {
			if err := receiver.Receive(&m); err != nil || len(m.Value) != size {
				t.Fatalf("%+v: got %d bytes, %v; want %d", format, len(m.Value), err, size)
			}
		}
		if err := receiver.Receive(&m); !errors.Is(err, io.EOF) {
			t.Errorf("%+v: after the last message: %v", format, err)
		}
	}
}

func TestOversizedMessageFailsBothEnds(t *testing.T) {
	for _, format := range []Format{fixed, varint} {
		near, far := net.Pipe()
		_ = far.SetDeadline(time.Now().Add(time.Minute))
		sender, receiver := NewConn(NewQueue(near), format, 16), NewConn(NewQueue(far), format, 16)
		for _, size := range []int{1, format.Max, 2} {
			sender.Send(wrapperspb.Bytes(make([]byte, size)))
		}
		var m wrapperspb.BytesValue
		if err := receiver.Receive(&m); err != nil || len(m.Value) != 1 {
			t.Fatalf("%+v: the message before it gave %v, %v", format, m.Value, err)
		}
		for _, end := range []*Conn{receiver, sender} {
			if err := end.Receive(&m); !errors.Is(err, ErrTooLarge) {
				t.Fatalf("%+v: got %v", format, err)
			}
		}
	}
}

func TestCloseGivesUpOnAPeerThatDoesNotRead(t *testing.T) {
	near, far := net.Pipe()
	q := NewQueue(near)
	q.Put([]byte("unread"))
	q.Close(time.Now())
	if _, err := far.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
}

func TestBadVarintFrames(t *testing.T) {
	for frame, want := range map[string]error{
		"": io.EOF, "\x80": io.ErrUnexpectedEOF, "\x02": io.ErrUnexpectedEOF, "\x81\x80\x40": ErrTooLarge,
	} {
		if err := varint.Read(bufio.NewReader(strings.NewReader(frame)), new(wrapperspb.BytesValue)); !errors.Is(err, want) {
			t.Errorf("%q gives %v, want %v", frame, err, want)
		}
	}
}
