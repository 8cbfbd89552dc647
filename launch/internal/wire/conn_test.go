package wire

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"testing"

	"github.com/gompi-hpc/gompi/internal/net/framed"
)

func TestSendNeverBlocksAndCloseFlushes(t *testing.T) {
	near, far := net.Pipe()
	sender, receiver := NewConn(near), NewConn(far)
	for job := range uint64(1000) {
		sender.Send(NewNotice(job, "\xff"))
	}
	go sender.Close()
	for job := range uint64(1000) {
		if m, err := receiver.Receive(); err != nil || m.Job != job || string(m.GetNotice().GetText()) != "\xff" {
			t.Fatalf("message %d: %v, %v", job, m, err)
		}
	}
	if _, err := receiver.Receive(); !errors.Is(err, io.EOF) {
		t.Errorf("after the last message: %v", err)
	}
}

func TestOversizedMessageIsRefusedUnread(t *testing.T) {
	near, far := net.Pipe()
	go func() { _, _ = near.Write(binary.AppendUvarint(nil, MaxMessage+1)) }()
	_, err := NewConn(far).Receive()
	if !errors.Is(err, framed.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}
