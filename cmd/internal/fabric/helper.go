package fabric

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/gompi-hpc/gompi/internal/settings"
)

// Helper is the program that loads libfabric.
const Helper = "gompi-fabric"

// surveyLimit allows for a driver that hangs.
const surveyLimit = 15 * time.Second

// ErrNoHelper means that nothing is known of libfabric. Ranks do not need the helper.
var ErrNoHelper = errors.New(Helper + " is neither beside gompi nor on PATH")

// Asked reports whether the settings name libfabric's transport.
func Asked(s settings.Settings) bool { return slices.Contains(s.Transports, Transport) }

// HasDevice reports whether this host has an RDMA adapter.
func HasDevice() bool {
	return slices.ContainsFunc([]string{"/sys/class/infiniband", "/sys/class/cxi"}, func(class string) bool {
		devices, _ := os.ReadDir(class) // it is missing without the driver
		return len(devices) > 0
	})
}

// RunSurvey has the helper load libfabric, which can take a second. An error means that it could not tell.
func RunSurvey(ctx context.Context) (*Survey, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, surveyLimit, fmt.Errorf("libfabric gave no answer in %v", surveyLimit))
	defer cancel()
	return run[Survey](ctx, "providers")
}

// RunCheck has the helper take this process's place as a rank, and check the given transport.
func RunCheck(ctx context.Context, transport string) (*Link, error) {
	return run[Link](ctx, "check", "GOMPI_TRANSPORT="+transport)
}

func run[T Survey | Link](ctx context.Context, command string, env ...string) (*T, error) {
	path, err := findHelper()
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, path, command, "--json")
	cmd.Env = append(os.Environ(), env...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	answer := new(T)
	if err == nil {
		out = bytes.TrimSpace(out)
		err = json.Unmarshal(out[bytes.LastIndexByte(out, '\n')+1:], answer) // a provider may have printed lines of its own
	}
	if err != nil {
		return nil, fmt.Errorf("%s %s failed: %w", Helper, command, err)
	}
	return answer, nil
}

func findHelper() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	for _, file := range []string{filepath.Join(filepath.Dir(self), Helper), Helper} {
		if path, err := exec.LookPath(file); err == nil {
			return path, nil
		}
	}
	return "", ErrNoHelper
}
