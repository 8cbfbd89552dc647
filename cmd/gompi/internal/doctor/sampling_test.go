package doctor

import (
	"regexp"
	"testing"
)

func TestNotesOnSampling(t *testing.T) {
	const denied = "permission denied"
	for want, s := range map[string]sampling{
		`^$`:     {Paranoia: 2, PtraceScope: 1, Root: true},
		`^(?:)$`: {Paranoia: 3}, // an upstream kernel takes 3 for 2
		`^perf: .*paranoid is 3.*no stall reports.*to 2, or set GOMPI_STALL_PTRACE.*\n$`: {Paranoia: 3, SampleError: denied},
		`^perf: .*paranoid is 4.*\n$`:                             {Paranoia: 4, Root: true},
		`^perf: .*samples \(permission denied\).*seccomp.*\n$`:    {Paranoia: 2, SampleError: denied, BreakpointError: denied},
		`^perf: .*breakpoints \(no space\).*debug registers.*\n$`: {BreakpointError: "no space"},
		`^perf: .*as GOMPI_STALL_PTRACE allows.*\n$`:              {SampleError: denied, StallPtrace: true},
		`^ptrace: .*scope is 2.*\n$`:                              {PtraceScope: 2},
		`^perf: .*no stall reports.*policy\nptrace: .*is 3.*\n$`:  {SampleError: denied, StallPtrace: true, PtraceScope: 3},
	} {
		var h Host
		h.judgeSampling(s)
		got := ""
		for _, n := range h.Notes {
			got += n.Check + ": " + n.What + "; " + n.Remedy + "\n"
		}
		if !regexp.MustCompile(want).MatchString(got) || h.Problems != nil || h.unfitForJob() {
			t.Errorf("%+v gave the notes %q and the problems %v, want %s", s, got, h.Problems, want)
		}
	}
}
