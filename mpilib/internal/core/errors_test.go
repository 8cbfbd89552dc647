package core

import (
	"errors"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
)

// countErrors is a policy that counts what it hears.
type countErrors struct{ found int }

func (p *countErrors) Found(*Session, *Error) { p.found++ }
func (p *countErrors) Fatal() error           { return nil }

func TestThePolicyHearsNothingAfterClose(t *testing.T) {
	policy := new(countErrors)
	s, err := Open(t.Context(), Config{Policy: policy, InProcess: NewInProcessJob([]int{0})})
	if err != nil {
		t.Fatal(err)
	}
	mistake := mpierr.Invalid("the request is spent")
	_ = s.World().Report("Wait", NoRank, AnyTag, mistake)
	check(t, s.Close(t.Context()))
	late := s.World().Report("Wait", NoRank, AnyTag, mistake)
	if policy.found != 1 || !errors.Is(late, mpierr.ErrInvalid) {
		t.Errorf("the policy heard of %d errors, and the late one is %v", policy.found, late)
	}
}
