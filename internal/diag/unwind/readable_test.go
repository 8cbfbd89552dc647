package unwind

import "testing"

var readableNames = map[string]string{
	"":                                  "",
	"main":                              "main",
	"solve_":                            "solve_",
	"MAIN__":                            "main program",
	"MAIN__._omp_fn.0":                  "main program (OpenMP region)",
	"__layout_MOD_exchange":             "layout::exchange",
	"__layout_MOD_exchange.constprop.0": "layout::exchange",
	"inner.3":                           "inner",
	"sum.isra.0.cold":                   "sum",
	"sum._omp_fn.12":                    "sum (OpenMP region)",
	".omp_outlined.":                    ".omp_outlined.",
	"main.main":                         "main.main",
	"_ZN9LAMMPS_NS6Verlet3runEi":        "LAMMPS_NS::Verlet::run",
	"_ZN9LAMMPS_NS6Verlet3runEi.cold":   "LAMMPS_NS::Verlet::run",
	"_ZN1a1fIdEEvT_._omp_fn.1":          "a::f<double> (OpenMP region)",
	"_Z4nameB5cxx11v":                   "name",
	"_Znot mangled":                     "_Znot mangled",
}

func TestReadable(t *testing.T) {
	for symbol, want := range readableNames {
		got := Readable(symbol)
		if got != want {
			t.Errorf("Readable(%q) = %q, want %q", symbol, got, want)
		}
	}
}

func FuzzReadable(f *testing.F) {
	for symbol := range readableNames {
		f.Add(symbol)
	}
	f.Fuzz(func(t *testing.T, symbol string) {
		name := Readable(symbol)
		if len(name) > len(symbol)+1024 {
			t.Errorf("a symbol of %d bytes gave %d", len(symbol), len(name))
		}
	})
}
