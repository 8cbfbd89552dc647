package fabrics

import (
	_ "embed" // for user.c
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

//go:embed testdata/user.c
var userSource []byte

var user = sync.OnceValues(func() (string, error) {
	dir, err := testcluster.MkdirTemp("user")
	if err != nil {
		return "", err
	}
	if err := os.WriteFile(filepath.Join(dir, "user.c"), userSource, 0o644); err != nil {
		return "", err
	}
	return filepath.Join(dir, "user"), compile(dir, "user.c", "-o", "user")
})

func use(t *testing.T, c Config, env []string, mistakes ...string) string {
	t.Helper()
	env = slices.Concat(c.Env(t), []string{"FI_MR_CACHE_MAX_COUNT=0"}, env)
	program, err := user()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), "timeout", append([]string{"60", program}, mistakes...)...)
	cmd.Env = append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return string(out)
}

func TestACorrectUserMeetsEveryAwkwardness(t *testing.T) {
	for _, c := range Strict {
		t.Run(c.String(), func(t *testing.T) {
			t.Parallel()
			if out := use(t, c, nil); strings.Contains(out, "descriptor no") != (c == StrictOPX) {
				t.Errorf("only opx lacks a wait descriptor, but: %s", out)
			}
		})
	}
}

func TestTheSeedDecidesTheOrder(t *testing.T) {
	t.Parallel()
	order := func(seed string) string { return use(t, StrictVerbs, []string{"FI_STRICT_SEED=" + seed}) }
	if first, again, other := order("1"), order("1"), order("2"); first != again || first == other {
		t.Errorf("seed 1 gave %q and %q, and seed 2 %q", first, again, other)
	}
}

func TestACacheOfRegistrationsIsABreach(t *testing.T) {
	t.Parallel()
	if out := use(t, StrictVerbs, []string{"FI_MR_CACHE_MAX_COUNT=1"}, "none"); !strings.Contains(out, Breach+"the cache") {
		t.Error(out)
	}
}

// breaches gives what the stand-in must say of each mistake in user.c: under every profile, and under some.
var (
	breaches = map[string]string{
		"short-descriptor":   "does not cover its buffer",
		"foreign-descriptor": "not that of an open region",
		"closed-descriptor":  "not that of an open region",
		"send-right":         "region lacks the right",
		"recv-right":         "region lacks the right",
		"read-right":         "region lacks the right",
		"write-right":        "region lacks the right",
		"remote-read-right":  "peer lacks the right",
		"remote-write-right": "peer lacks the right",
		"addressing":         "outside a region",
		"overrun":            "outside a region",
		"closed-target":      "key of no open region",
		"busy-region":        "closed while an operation uses it",
		"closed-twice":       "closed twice",
		"changed-buffer":     "outgoing buffer was changed",
		"long-inject":        "longer than inject_size",
		"long-message":       "longer than max_msg_size",
		"foreign-address":    "address of another provider",
		"removed-address":    "address that is not in the table",
		"busy-address":       "removed while an operation uses it",
		"two-threads":        "two threads",
		"no-queue":           "enabled without",
		"queue-first":        "queue is closed before its endpoint",
		"table-first":        "table is closed before its endpoint",
		"leaked-region":      "is closed before",
	}
	ownBreaches = map[Config]map[string]string{
		StrictVerbs: {
			"no-descriptor": "has no descriptor", "own-key": "key of no open region",
			"unmapped": "not mapped", "needless-bind": "without FI_MR_ENDPOINT",
		},
		StrictCXI: {
			"no-bind": "enabled before it is bound", "no-enable": "region is not enabled", "own-key": "key of no open region",
			"early-key": "read before its region was enabled", "endpoint-first": "before a region that is bound to it",
		},
		StrictEFA: {"no-descriptor": "has no descriptor", "no-context": "has no context", "changed-context": "context was changed"},
		StrictOPX: {
			"no-context": "has no context", "changed-context": "context was changed", "shared-context": "or reused",
			"long-key": "longer than mr_key_size", "needless-trywait": "has no descriptor",
		},
	}
)

func TestEachBreachAborts(t *testing.T) {
	for c, own := range ownBreaches {
		t.Run(c.String(), func(t *testing.T) {
			t.Parallel()
			wants := maps.Clone(breaches)
			maps.Copy(wants, own)
			out := use(t, c, nil, slices.Sorted(maps.Keys(wants))...)
			for mistake, want := range wants {
				_, rest, _ := strings.Cut(out, "== "+mistake+"\n")
				outcome, _, _ := strings.Cut(rest, "== ")
				_, breach, _ := strings.Cut(outcome, Breach)
				if !strings.Contains(breach, want) || !strings.HasSuffix(breach, "\naborted\n") {
					t.Errorf("%s: want an abort that says %q, got:\n%s", mistake, want, outcome)
				}
			}
		})
	}
}
