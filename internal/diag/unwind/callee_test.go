package unwind

import "testing"

// expectCallee checks what the innermost frame of the program's own has called.
func expectCallee(t *testing.T, p *Process, s Sample, program, want string) {
	t.Helper()
	for _, f := range p.Unwind(s).Frames {
		if f.Object == program {
			if got := p.Callee(f); got != want {
				t.Errorf("%s has called %q, want %q", f.Function, got, want)
			}
			return
		}
	}
	t.Error("no frame is the program's")
}

func TestAarch64Callee(t *testing.T) {
	for _, flags := range []string{"-O2", "-O2 -mbranch-protection=standard -no-pie"} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			program := compileARM64(t, flags)
			p, s, _ := emulate(t, program, "read")
			expectCallee(t, p, s, program, "read")
		})
	}
}
