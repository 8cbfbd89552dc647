package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/gompi-hpc/gompi/bench/internal/report"
	"github.com/gompi-hpc/gompi/bench/internal/suite"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

const insideFlag = "inside"

// measure returns every section that was finished, even after an error.
func measure(o suite.Options) (report.Run, error) {
	results := report.Run{Format: report.Format}
	if err := testcluster.Available(); err != nil {
		return results, err
	}
	for _, p := range o.SelectedPeers() {
		if err := p.Check(); err != nil {
			fmt.Fprintln(os.Stderr, "bench: leaving out a peer:", err)
			o.Peers = slices.DeleteFunc(slices.Clone(o.Peers), func(name string) bool { return name == p.Name })
		}
	}
	fmt.Fprintln(os.Stderr, "bench: building")
	var err error
	o.Dir, err = testcluster.MkdirTemp("bench")
	if err != nil {
		return results, err
	}
	if err := build(o); err != nil {
		return results, err
	}

	nodes := 1
	for _, s := range o.Selected() {
		nodes = max(nodes, s.Nodes)
	}
	fmt.Fprintln(os.Stderr, "bench: starting a cluster; nodes:", nodes)
	cluster, err := testcluster.New(testcluster.Config{Nodes: nodes, CPUs: 128})
	if err != nil {
		return results, err
	}
	defer cluster.Close()
	if o.Baseline != "" {
		if err := makeServerSwitchable(cluster, o); err != nil {
			return results, err
		}
	}
	args := []string{"salloc", "--quiet", "--exclusive", fmt.Sprint("--nodes=", nodes), o.Program(driver, suite.Ours), "-" + insideFlag, o.Dir}
	process, err := cluster.Launch(testcluster.Cmd{
		Args:    slices.Concat(args, os.Args[1:], []string{"-peers", strings.Join(o.Peers, ",")}),
		Env:     gompiSettings(),
		Timeout: 2 * time.Hour,
	})
	if err != nil {
		return results, err
	}
	ended, err := follow(process)
	if err == nil && ended.Code != 0 {
		err = fmt.Errorf("the measurements stopped with exit code %d", ended.Code)
	}

	results.Setup = describeSetup(o)
	for decoder := json.NewDecoder(strings.NewReader(ended.Stdout)); ; {
		var s report.Section
		if decodeErr := decoder.Decode(&s); errors.Is(decodeErr, io.EOF) {
			return results, err
		} else if decodeErr != nil {
			return results, errors.Join(err, decodeErr)
		}
		results.Sections = append(results.Sections, s)
	}
}

// gompiSettings are passed on, so that a setting's effect can be measured.
func gompiSettings() []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool { return !strings.HasPrefix(v, "GOMPI_") })
}

// follow copies the process's progress to the terminal until it ends.
func follow(p *testcluster.Process) (result testcluster.Result, err error) {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		result, err = p.Result()
	}()
	for shown, running := 0, true; running; {
		select {
		case <-ended:
			running = false
		case <-time.After(500 * time.Millisecond):
		}
		text := p.Stderr()
		fmt.Print(text[shown:])
		shown = len(text)
	}
	return result, err
}
