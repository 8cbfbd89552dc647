package testcluster

import (
	"os/exec"
	"path/filepath"
	"testing"
)

// CgoProgram is GoProgram with cgo turned on.
func CgoProgram(t testing.TB, pkg string) string {
	t.Helper()
	program, err := buildOnce(filepath.Join("cgo", filepath.Base(pkg)), "cgo "+pkg, func(out string) error {
		return runTool(exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-o", out, pkg), "CGO_ENABLED=1")
	})
	if err != nil {
		t.Fatal(err)
	}
	return program
}
