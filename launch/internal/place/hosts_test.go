package place

import (
	"fmt"
	"strings"
	"testing"
)

// describe gives hosts as "a:2 b:1/4", where /4 is max_slots, or else the error.
func describe(hosts []Host, err error) string {
	if err != nil {
		return err.Error()
	}
	var words []string
	for _, h := range hosts {
		words = append(words, strings.TrimSuffix(fmt.Sprintf("%s:%d/%d", h.Name, h.Slots, h.MaxSlots), "/0"))
	}
	return strings.Join(words, " ")
}

func TestHostfileForms(t *testing.T) {
	for _, text := range []string{
		"a slots=2\nb slots=1\n",
		"a:2\nb:1",
		"a\nb\na\n",
		"\ufeff# hosts\r\n\r\na slots=2 # big\r\n  b\t\r\n",
		"a SLOTS = 2\nb : 1\n",
		"a: 2\nb\u00a0slots=1\n",
		"// c\na /* x\nz */\na // y\n/**/b",
		"a:2\n^c\nb\nc\nme@d\n^d\nhead slots=0\n",
		"a count=02\nb cpu=1\n",
	} {
		if got := describe(ReadHostfile("f", strings.NewReader(text))); got != "a:2 b:1" {
			t.Errorf("%q reads as %s", text, got)
		}
	}
}

func TestHostfile(t *testing.T) {
	for text, want := range map[string]string{
		"n[1-2] slots=2 max_slots=4\nx max-slots=3":    "n1:2/4 n2:2/4 x:3/3",
		"fd00::1 slots=2\n[fd00::2]:3\nme@c":           "fd00::1:2 fd00::2:3 me@c:1",
		"a\n\nb slots=x":                               `f:3: slot count "x" is not a number`,
		"a slots-max=2\nb MAX_CPU=3\nc count_max=4":    "a:2/2 b:3/3 c:4/4",
		"a:2 user=me\nb username=you\nx@c user-name=7": "me@a:2 you@b:1 7@c:1",
		"a user=-oProxyCommand":                        `f:1: "-oProxyCommand" is not a user's name`,
		"a port=2222":                                  "f:1: cannot honour port=",
		"a:2 binding=user:0,1":                         "f:1: cannot honour binding=",
		"a cores-per-socket=4":                         "f:1: cannot honour cores_per_socket=",
		"a slots=1 count=2":                            "f:1: count is given twice",
		"+n0":                                          "f:1: cannot honour the relative host",
		"rank 0=a slot=1":                              "f:1: this is a line of a rankfile",
		"a /* b":                                       "f ends inside a /* comment",
		"a\n^a":                                        "f names no host",
		"a:0":                                          `f:1: slot count "0"`,
		"a 4":                                          `f:1: "4" is not slots=N`,
		"a:2 slots=3":                                  "f:1: slots is given twice",
		"a slots=3 max_slots=2":                        "f:1: max_slots=2 is less than its 3 slots",
		"a,4":                                          `f:1: "4" is not a host name`,
		"-oProxyCommand":                               `f:1: "-oProxyCommand" is not a host name`,
		"a;b":                                          `f:1: "a;b" is not a host name`,
		":4":                                           "f:1: the host name is missing",
		"\xff\xfea\x00\n\x00":                          "f:1: not plain text",
		"# c\ra\rb\r":                                  "f:1: not plain text",
		"# nothing\n":                                  "f names no host",
		"a\n" + strings.Repeat("b", 5000):              "f:2: the line is longer than 4096 bytes",
		strings.Repeat("#"+strings.Repeat(" ", 4000)+"\n", 4200): "f is larger than 16 MiB",
	} {
		if got := describe(ReadHostfile("f", strings.NewReader(text))); !strings.HasPrefix(got, want) {
			t.Errorf("%.40q: got %s, want %s", text, got, want)
		}
	}
}

func TestParseHosts(t *testing.T) {
	for list, want := range map[string]string{
		"a,b:4,a,n[1,3]:2":                 "a:2 b:4 n1:2 n3:2",
		"10.0.0.1:2,::1":                   "10.0.0.1:2 ::1:1",
		",":                                "the host list is empty",
		"a:16777216,a":                     "a has more than 16777216 slots",
		strings.Repeat("n[1-100000],", 50): "more than 1048576 names",
	} {
		if got := describe(ParseHosts(list)); got != want {
			t.Errorf("%.40s: got %.80s, want %s", list, got, want)
		}
	}
}

func TestSlurmAllocation(t *testing.T) {
	for _, test := range []struct{ job, tasks, cpus, want string }{
		{"", "2(x3)", "", ""},
		{"7", "2(x2),1", "8(x3)", "n1:2 n2:2 n3:1"},
		{"7", "1", "8,4(x2)", "n1:8 n2:4 n3:4"},
		{"7", "1(x999999999999)", "x", "neither SLURM_TASKS_PER_NODE"},
	} {
		env := map[string]string{"SLURM_JOB_ID": test.job, "SLURM_JOB_NODELIST": "n[1-3]", "SLURM_TASKS_PER_NODE": test.tasks, "SLURM_JOB_CPUS_PER_NODE": test.cpus}
		if got := describe(SlurmAllocation(func(name string) string { return env[name] })); !strings.HasPrefix(got, test.want) || test.want == "" && got != "" {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

func FuzzHostfile(f *testing.F) {
	for _, seed := range []string{"a slots=2 max_slots=4\r\n# c\nb:3\n", "n[1-3]:2 user=me\n^n2 /* a\n*/ x slots=0 // b", "[::1]:2\n::1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		fromFile, _ := ReadHostfile("f", strings.NewReader(text))
		fromList, _ := ParseHosts(text)
		for _, hosts := range [][]Host{fromFile, fromList} {
			seen := map[string]bool{}
			for _, h := range hosts {
				if seen[h.Name] || h.Name == "" || h.Name[0] == '-' || strings.ContainsAny(h.Name, " \t\n'\"$;`[],") ||
					h.Slots < 1 || h.Slots > MaxRanks || h.MaxSlots != 0 && h.MaxSlots < h.Slots {
					t.Fatalf("%q gives %+v", text, h)
				}
				seen[h.Name] = true
			}
		}
	})
}
