package unwind

import "testing"

func TestCallBefore(t *testing.T) {
	const pc = 0x1000
	indirect := callSite{found: true}
	for _, c := range []struct {
		name string
		arch Arch
		code string
		want callSite
	}{
		{"call backwards", AMD64, "9090 e8f0ffffff", callSite{found: true, target: 0xff0}},
		{"call *%rax", AMD64, "9090909090 ffd0", indirect},
		{"call *8(%rbx)", AMD64, "90909090 ff5308", indirect},
		{"call *8(%rsp)", AMD64, "909090 ff542408", indirect},
		{"call *16(%rip)", AMD64, "90 ff1510000000", indirect},
		{"call *16(,%rax,8)", AMD64, "ff14c510000000", indirect},
		{"call *256(%rax)", AMD64, "90 ff9000010000", indirect},
		{"jmp *%rax", AMD64, "9090909090 ffe0", callSite{}},
		{"a call that is not last", AMD64, "90909090 ffd0 90", callSite{}},
		{"bl backwards", ARM64, "000000 feffff97", callSite{found: true, target: 0xff4}},
		{"blr x1", ARM64, "000000 20003fd6", indirect},
		{"blraa x1, x2", ARM64, "000000 22083fd7", indirect},
		{"br x1", ARM64, "000000 20001fd6", callSite{}},
		{"b", ARM64, "000000 feffff17", callSite{}},
	} {
		got := callBefore(c.arch, fromHex(c.code), pc)
		if got != c.want {
			t.Errorf("%s: got %+v, want %+v", c.name, got, c.want)
		}
	}
}
