package slurmplugin

import (
	"slices"
	"testing"
)

func TestAppsOfComponents(t *testing.T) {
	for _, test := range []struct {
		components [][]int
		want       []int
	}{
		{[][]int{{0, 4}}, []int{0, 0, 0, 0}},
		{[][]int{{3, 1}, {0, 1}, {1, 2}}, []int{0, 1, 1, 2}},
		{nil, nil},
		{[][]int{{0, 0}}, nil},
		{[][]int{{0, 2}, {2, 0}}, nil},
		{[][]int{{2, 4}}, nil},
		{[][]int{{0, 2}, {2, 4}}, nil},
		{[][]int{{0}}, nil},
	} {
		if got := findApps(4, test.components, nil); !slices.Equal(got, test.want) {
			t.Errorf("%v: got %v, want %v", test.components, got, test.want)
		}
	}
}

func TestAppsOfMultiProg(t *testing.T) {
	for text, want := range map[string][]int{
		"0 a\n1-3 b":                      {0, 1, 1, 1},
		"1,3 a\n0,2 b\n":                  {1, 0, 1, 0},
		"# 0 x\n\n  2-9\ta\n* b\n":        {1, 1, 0, 0},
		"0-2 a\n2-3 b\n":                  {0, 0, 0, 1},
		"0 a \\\n\n1 \\\n2 x\n* b\n":      {0, 1, 1, 1},
		"# comment \\\n0 a\n3 b\n0-2 c\n": {1, 1, 1, 0},
		"":                                nil,
		"0-2 a\n":                         nil,
		"[0-1] a\n* b\n":                  nil,
		"0,* a\n* b\n":                    nil,
	} {
		if got := findApps(4, nil, []string{text}); !slices.Equal(got, want) {
			t.Errorf("%q: got %v, want %v", text, got, want)
		}
	}
}
