package cache

import (
	"bytes"
	"testing"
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
			if copy(want[offset:], src[:n]); !bytes.Equal(got, want) {
				t.Fatalf("%d bytes to offset %d: got %v", n, offset, got)
			}
		}
	}
}
