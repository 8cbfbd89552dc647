package main

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"

	"github.com/gompi-hpc/gompi/launch"
	"github.com/gompi-hpc/gompi/test/peermpi"
)

func TestEveryOptionInThePeersHelpIsHonouredOrRefused(t *testing.T) {
	flags := newRunCommand().Flags()
	optionsOfLine := regexp.MustCompile(`(?m)^ {0,4}(-[-\w|/]+)`)
	// Open MPI 5 lists no options in its help.
	for _, peer := range []peermpi.Peer{peermpi.OpenMPI4(), peermpi.MPICH4(), peermpi.MPICH5()} {
		t.Run(peer.Name, func(t *testing.T) {
			if err := peer.Check(); err != nil {
				t.Skip(err)
			}
			args := []string{"--help"}
			if peer.Family == peermpi.OpenMPI {
				args = []string{"--allow-run-as-root", "--help", "all"}
			}
			help, _ := exec.CommandContext(t.Context(), peer.Launcher, args...).Output()
			lines := optionsOfLine.FindAllStringSubmatch(string(help), -1)
			if len(lines) < 30 {
				t.Fatalf("only %d options in:\n%s", len(lines), help)
			}
			for _, line := range lines {
				for option := range strings.FieldsFuncSeq(line[1], func(r rune) bool { return r == '|' || r == '/' }) {
					name := strings.TrimLeft(option, "-")
					if lookupOption(flags, name) == nil && optionAdvice(name) == "" {
						t.Errorf("%s is unknown", option)
					}
				}
			}
		})
	}
}

func TestNoOptionIsBothHonouredAndRefused(t *testing.T) {
	flags := newRunCommand().Flags()
	for _, r := range refusedOptions {
		for name := range strings.FieldsSeq(r.names) {
			if lookupOption(flags, name) != nil {
				t.Errorf("%s is declared", name)
			}
		}
	}
}

func TestOptionsThatAreRefused(t *testing.T) {
	for line, want := range map[string]string{
		"--xterm 0 a":                        "cannot honour --xterm; ",
		"-iface ib0 a":                       "cannot honour -iface; choose the network with GOMPI_INTERFACES",
		"--mca rmaps_base_oversubscribe 0 a": "cannot honour rmaps_base_oversubscribe",
		"--mca plm_rsh_agent rsh a":          "cannot honour plm_rsh_agent",
		"--mca btl self --mca btl tcp a":     `btl is already set to "self"`,
		"--mca btl":                          "want NAME VALUE",
		"--stdin all a":                      "want one rank, or none",
		"--stdin -1 a":                       "want one rank, or none",
		"--output-filename o:copy a":         `not "copy"`,
		"--output-filename o -outfile p a":   "give either",
		"-outfile p --output-filename o a":   "give either",
		"-outfile-pattern o.%r.%h a":         "cannot fill in %h",
		"--output tag,xml a":                 `cannot honour "xml"`,
		"-genvlist A=1 a":                    "want names",
		"-genvnone=1 a":                      "takes no value",
		"--prefix here a":                    "want an absolute path",
		"a : --app f":                        "a job has one such file",
		"--app /nonexistent":                 "cannot read the programs: open /nonexistent",
	} {
		if _, err := parseJob(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", line, err, want)
		}
	}
}

// describePrograms gives the parts of a job as "a x|b", with each one's variables in front.
func describePrograms(job launch.Job, err error) string {
	if err != nil {
		return err.Error()
	}
	var parts []string
	for _, p := range job.Programs {
		parts = append(parts, strings.Join(slices.Concat(job.Env, p.Env, p.Argv), " "))
	}
	return strings.Join(parts, "|")
}

func parseWithFile(t *testing.T, line, text string) (launch.Job, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := os.WriteFile("f", []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return parseJob(line)
}

func TestProgramFiles(t *testing.T) {
	for _, test := range []struct{ line, text, want string }{
		{"--app f", "\ufeff# c\r\n\r\n-n 1\ta x # c\r\n  b // c", "a x|b"},
		{"--app f", `a z#k http://x it's -D"x" "y" $HOME *`, `a z#k http://x it's -D"x" "y" $HOME *`},
		{"-x J=1 --app f", "-x A=1 --mca btl self a\nb", "J=1 A=1 OMPI_MCA_btl=self a|J=1 b"},
		{"-configfile f", "-x A=1 a //x\nb", "A=1 a //x|A=1 b"},
		{"-configfile f", "-n 2 \\\n# c\na : b :\nc", "a|b|c"},
		{"-configfile f a", "-genv A 1\n-env B 2\n", "A=1 B=2 a"},
		{"-env A 1 -configfile f", "a\n-env A 2 b", "A=1 a|A=1 A=2 b"},
		{"--app f b", "a", `f has the programs, so "b" cannot follow it`},
		{"--app f", "# c\n", "no program to run"},
		{"--app f", "a\n-n 2\n", "f ends with the options of a program that is missing"},
		{"--app f", `a \`, `f ends with \`},
		{"--app f", "a\n-n x b", `f:2: -n "x": want a whole number of at least 1`},
		{"--app f", "--app f", `f:1: --app "f": a job has one such file, named on the command line in place of its programs`},
		{"--app f", `sh -c "a b"`, `f:1: the quote in "a joins no words in this file, as under mpirun; put the command in a script`},
		{"--app f", "\xff\xfea\x00", "f:1: not plain text; save the file as UTF-8 with LF or CRLF line ends"},
		{"--app f", strings.Repeat("a", maxProgramLine+1), "f:1: the line is longer than 1048576 bytes"},
	} {
		if got := describePrograms(parseWithFile(t, test.line, test.text)); got != test.want {
			t.Errorf("%s with %.40q: got %.200s, want %s", test.line, test.text, got, test.want)
		}
	}
}

func TestCommandLineGivesAProgramFileItsDefaults(t *testing.T) {
	job, err := parseWithFile(t, "-n 3 --wdir /w --hostfile h --app f", "a\n-n 2 --wdir /v --host x b\n")
	want := []launch.Program{
		{Argv: []string{"a"}, Count: 3, Dir: "/w", Hosts: launch.Hosts{File: "h"}},
		{Argv: []string{"b"}, Count: 2, Dir: "/v", Hosts: launch.Hosts{List: "x,", File: "h"}},
	}
	if diff := cmp.Diff(want, job.Programs); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func FuzzProgramFile(f *testing.F) {
	f.Add("\ufeff-n 2 -x A=1 a b # c\r\n--mca btl self \\\nb : -n1 -- c :\n", true)
	f.Add("-genv A 1\n-envlist A,B -outfile o.%r 'a' // b\n", false)
	f.Fuzz(func(t *testing.T, text string, isApp bool) {
		read := func(text string) string {
			flags, cmd := jobFlags{file: programFile{"f", isApp}}, &cobra.Command{}
			flags.declare(cmd)
			if flags.readProgramFile(cmd.Flags(), strings.NewReader(text)) != nil {
				return "refused"
			}
			flags.finishEnvironment()
			for _, p := range flags.job.Programs {
				if len(p.Argv) == 0 || slices.ContainsFunc(p.Argv, func(arg string) bool { return arg == "" || strings.ContainsAny(arg, " \t\r\n\x00") }) {
					t.Fatalf("%q gives the program %q", text, p.Argv)
				}
			}
			return describePrograms(flags.job, nil)
		}
		plain := read(text)
		if strings.Contains(text, "\r") {
			return
		}
		if other := read("\ufeff# c\r\n" + strings.ReplaceAll(text, "\n", "\r\n")); other != plain {
			t.Fatalf("%q gives %q, but with CRLF %q", text, plain, other)
		}
	})
}
