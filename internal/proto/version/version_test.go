package version

import "testing"

func TestCommonIsTheNewestSharedProtocol(t *testing.T) {
	for _, c := range []struct {
		a, b Range
		want uint16 // 0 for none
	}{
		{Range{1, 1}, Range{1, 1}, 1},
		{Range{1, 3}, Range{2, 5}, 3},
		{Range{1, 9}, Range{4, 4}, 4},
		{Range{1, 1}, Range{2, 3}, 0},
	} {
		for _, pair := range [][2]Range{{c.a, c.b}, {c.b, c.a}} {
			got, ok := pair[0].Common(pair[1])
			if ok != (c.want != 0) || ok && got != c.want {
				t.Errorf("%v and %v share %d, %v; want %d", pair[0], pair[1], got, ok, c.want)
			}
		}
	}
}
