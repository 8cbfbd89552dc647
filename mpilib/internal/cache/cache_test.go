package cache

import (
	"bytes"
	"testing"
	"unsafe"
)

func TestCopyPastAtEveryAlignment(t *testing.T) {
	src := make([]byte, 300)
	for i := range src {
		src[i] = byte(i%255 + 1)
	}
	for offset := range 65 {
		for n := range len(src) {
			got, want := make([]byte, 400), make([]byte, 400)
			CopyPast(got[offset:], src[:n])
			copy(want[offset:], src[:n])
			if !bytes.Equal(got, want) {
				t.Fatalf("%d bytes to offset %d: got %v", n, offset, got)
			}
		}
	}
}

func TestOverwriteAtEveryAlignment(t *testing.T) {
	src := make([]byte, 5000)
	for i := range src {
		src[i] = byte(i%255 + 1)
	}
	for offset := range 65 {
		for _, n := range []int{0, 1, 2047, 2048, 2049, 4096, 4901} {
			got, want := make([]byte, 5100), make([]byte, 5100)
			Overwrite(got[offset:], src[64-offset:][:n])
			copy(want[offset:], src[64-offset:][:n])
			if !bytes.Equal(got, want) {
				t.Fatalf("%d bytes to offset %d differ", n, offset)
			}
		}
	}
}

func TestHintsReturnAndChangeNothing(t *testing.T) {
	want := bytes.Repeat([]byte{7}, 3*LineSize)
	got := bytes.Clone(want)
	for n := 1; n <= len(got); n++ {
		WillWriteAll(got[:n])
		WillWrite(unsafe.Pointer(&got[n-1]))
		WillRead(unsafe.Pointer(&got[n-1]))
		Pause()
	}
	if !bytes.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}
