package settings

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

// load reads text as the settings file, and gives its name as FILE.
func load(t *testing.T, text string, environ ...string) (Settings, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := os.WriteFile("FILE", []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(append(environ, "GOMPI_CONF=FILE"))
}

func valuesOnly(s Settings) Settings {
	s.Values, s.Interfaces.text = nil, ""
	return s
}

func TestDefaults(t *testing.T) {
	want := Settings{Transports: []string{"shm", "tcp"}, PeerTimeout: time.Minute, StallReport: time.Minute}
	if got := valuesOnly(Defaults()); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	for _, setting := range Table {
		if setting.Default != "" && !setting.set(new(Settings), setting.Default) {
			t.Errorf("%s refuses its own default", setting.Name)
		}
	}
}

func TestFormat1FileHoweverItIsSaved(t *testing.T) {
	data, err := os.ReadFile("testdata/format1.conf")
	if err != nil {
		t.Fatal(err)
	}
	text := string(data)
	want := Settings{
		ESS: "slurm", Transports: []string{"tcp"},
		Interfaces: Interfaces{patterns: []string{"ib*"}, blocks: []netip.Prefix{netip.MustParsePrefix("10.1.0.0/16")}},
		Ports:      Ports{60000, 61000}, PeerTimeout: 90 * time.Second, StallReport: 5 * time.Minute, StallAbort: time.Hour,
		Debug: LevelDebug2, Profile: Profile{true, "run#1.json"}, Rendezvous: "/scratch/meet # here", Size: 8, SkipFabricProbe: true,
	}
	for name, variant := range map[string]string{
		"plain":         text,
		"CRLF":          strings.ReplaceAll(text, "\n", "\r\n"),
		"CR":            strings.ReplaceAll(text, "\n", "\r"),
		"BOM":           "\ufeff" + text[strings.Index(text, "debug"):],
		"spaces":        strings.NewReplacer("\n", " \t\n\n  ", "=", "\u00a0=\t").Replace(text),
		"no final line": strings.TrimSpace(text),
		"upper case":    strings.NewReplacer("RUN#1.JSON", "run#1.json", "/SCRATCH/MEET # HERE", want.Rendezvous).Replace(strings.ToUpper(text)),
	} {
		t.Run(name, func(t *testing.T) {
			got, err := load(t, variant)
			if err != nil || !reflect.DeepEqual(valuesOnly(got), want) {
				t.Errorf("got %+v, %v\nwant %+v", valuesOnly(got), err, want)
			}
		})
	}
}

func TestVariablesOverrideTheFile(t *testing.T) {
	s, err := load(t, "\npeer_timeout = 5s\nstall_report = 7s\n", "GOMPI_STALL_REPORT=off", "GOMPI_PEER_TIMEOUT=", "HOME=/")
	if err != nil || s.PeerTimeout != 5*time.Second || s.StallReport != 0 {
		t.Fatalf("got %+v, %v", s, err)
	}
	for _, want := range []Value{
		{"GOMPI_PEER_TIMEOUT", "5s", "FILE:2"}, {"GOMPI_STALL_REPORT", "off", "environment"}, {"GOMPI_ESS", "auto", "default"},
	} {
		if !slices.Contains(s.Values, want) {
			t.Errorf("no %v in %v", want, s.Values)
		}
	}
}

func TestStallPtraceIsASwitchInTheFile(t *testing.T) {
	if s, err := load(t, "stall_ptrace = on\n"); err != nil || !s.StallPtrace {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestMisspeltNamesDrawTheNearest(t *testing.T) {
	s, err := load(t, "interface = eth0\n", "GOMPI_STAL_REPORT=1s", "GOMPI_TIMEOUT=1s", "GOMPI_CONFIG=x", "GOMPI_INTERNAL_X=1")
	want := []string{
		`FILE:1: ignoring the unknown setting "interface"; the nearest name is GOMPI_INTERFACES`,
		`environment: ignoring the unknown setting "GOMPI_STAL_REPORT"; the nearest name is GOMPI_STALL_REPORT`,
		`environment: ignoring the unknown setting "GOMPI_TIMEOUT"; the nearest name is GOMPI_PEER_TIMEOUT`,
		`environment: ignoring the unknown setting "GOMPI_CONFIG"; the nearest name is GOMPI_CONF`,
	}
	if err != nil || !slices.Equal(s.Warnings, want) {
		t.Errorf("got %q, %v\nwant %q", s.Warnings, err, want)
	}
}

func TestBadValuesNameTheirPlace(t *testing.T) {
	for _, line := range []string{
		"debug = loud", "transport = rdma", "transport = ^shm,tcp", "transport = tcp,^shm", "interfaces = 10.0.0.0/33",
		"interfaces = eth[", "interfaces = ^", "ports = 9-1", "ports = 0-9", "ports = 80", "peer_timeout = 1s", "peer_timeout = off",
		"stall_report = 60", "stall_report = -1s", "stall_abort = on", "profile = out.txt", "ess = pbs", "rendezvous = here",
		"size = 0", "skip_fabric_probe = maybe", "stall_ptrace = 60s",
	} {
		t.Run(line, func(t *testing.T) {
			key, value, _ := strings.Cut(line, " = ")
			s, err := load(t, "# one\n"+line+"\nstall_report = 3s\n")
			want := fmt.Sprintf("FILE:2: GOMPI_%s cannot be %q; allowed: ", strings.ToUpper(key), value)
			if err == nil || !strings.HasPrefix(err.Error(), want) || s.StallReport != 3*time.Second {
				t.Errorf("got %v with a stall report after %v, want %q... and 3s", err, s.StallReport, want)
			}
		})
	}
}

func TestBadFiles(t *testing.T) {
	for want, text := range map[string]string{
		`FILE:2: expected NAME = VALUE, found "debug on"`:       "\r\ndebug on\r\n",
		"FILE: a settings file may hold at most 64 KiB":         strings.Repeat("#", maxFileSize+1),
		"FILE: the file holds NUL bytes; save it as UTF-8 text": "\xff\xfed\x00e\x00",
	} {
		if _, err := load(t, text); err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	missing := filepath.Join(t.TempDir(), "missing")
	if _, err := Load([]string{"GOMPI_CONF=" + missing}); err == nil || !strings.Contains(err.Error(), missing) {
		t.Errorf("a named file that is missing gave %v", err)
	}
}

func TestInterfaces(t *testing.T) {
	addr := netip.MustParseAddr("10.1.2.3")
	for text, want := range map[string]bool{
		"all": true, "eth0": true, "ETH*": true, "ib0": false, "10.1.0.0/16": true, "ib0,10.1.2.3": true, "fd00::/8": false,
		"^eth0": false, "^docker*,^10.0.0.0/8": false, "^docker0": true,
	} {
		f, ok := parseInterfaces(text)
		if got := f.Allows("eth0", addr); !ok || got != want {
			t.Errorf("%q parses %v and allows eth0 %v, want %v", text, ok, got, want)
		}
	}
}

func TestLevelsAreNumberedAsSlurms(t *testing.T) {
	for text, want := range map[string]Level{"off": 0, "info": 3, "1": 5, "Debug": 5, "2": 6, "debug3": 7, "debug5": 9} {
		if got, ok := parseLevel(text); !ok || got != want {
			t.Errorf("%q is level %d, %v; want %d", text, got, ok, want)
		}
	}
}

func TestManualListsEverySetting(t *testing.T) {
	manual, err := os.ReadFile("../../docs/use/settings.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range Table {
		shown := "unset"
		if s.Default != "" {
			shown = "`" + s.Default + "`"
		}
		row := fmt.Sprintf("| `%s` | %s | %s | %s |\n", s.Name, shown, s.Allowed, s.Help)
		if !strings.Contains(string(manual), row) {
			t.Errorf("docs/use/settings.md lacks this row:\n%s", row)
		}
	}
}

func FuzzFile(f *testing.F) {
	f.Add("debug = on # why\r\ninterfaces = '^eth0'\nports=1-2\nstall_abort = 1 h\nx")
	f.Fuzz(func(t *testing.T, text string) {
		values, _ := parseFile("FILE", text)
		s := Defaults()
		for _, v := range values {
			if err := s.apply(v); err != nil && (!strings.HasPrefix(err.Error(), "FILE:") || strings.Contains(err.Error(), "\n")) {
				t.Errorf("the error is not one line that names its place: %q", err)
			}
		}
		if s.PeerTimeout < 2*time.Second || len(s.Transports) == 0 {
			t.Errorf("%q gives unusable settings %+v", text, s)
		}
	})
}
