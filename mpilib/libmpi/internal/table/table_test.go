package table

import (
	"slices"
	"testing"
)

func TestALineGivesBothForms(t *testing.T) {
	forms, err := parseFunction("", "F(const buffer b, const count[] n, displ d, size* s, triple[] r, string t) large")
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, f := range forms {
		got = append(got, f.Prototype("MPI_"))
	}
	want := []string{
		"int MPI_F(const void *b, const int n[], int d, MPI_Aint *s, int r[][3], const char *t)",
		"int MPI_F_c(const void *b, const MPI_Count n[], MPI_Aint d, MPI_Count *s, int r[][3], const char *t)",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestABadLineIsRefused(t *testing.T) {
	for _, line := range []string{"F", "F(int)", "F(int a,int b)", "F() mising"} {
		if _, err := parseFunction("", line); err == nil {
			t.Errorf("%q is accepted", line)
		}
	}
	if err := new(Table).parseConstants("abi a b\n[int]\nX 1\n"); err == nil {
		t.Error("a constant with too few values is accepted")
	}
}
