package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/gompi-hpc/gompi/cmd/internal/fabric"
	"github.com/gompi-hpc/gompi/internal/job/hostlist"
	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/internal/net/hello"
	"github.com/gompi-hpc/gompi/internal/net/netif"
	"github.com/gompi-hpc/gompi/internal/settings"
)

// ProbeCommand is the hidden gompi command that calls Probe.
const ProbeCommand = "internal-doctor-probe"

const (
	dialTimeout = 5 * time.Second
	// Each node dials the doctor and the next few nodes, so that the work per node stays flat.
	neighbours = 16
	// thisHost is the doctor among the endpoints; no node can have the name.
	thisHost = "the doctor's host"
)

// request is one message from the doctor to all probes: first what to look at, then whom to dial.
type request struct {
	Key        hello.Key
	PluginDirs []string
	Program    string
	Fabric     bool
	Endpoints  map[string]string
}

func probeConfig(key hello.Key) netif.Config {
	s, _ := settings.Load(os.Environ()) // a bad value is among the facts
	host, _ := os.Hostname()
	return netif.Config{Self: hello.New(hello.Tool, procid.ID{Job: marker}, host), Key: key, Settings: s}
}

// answerDials accepts and drops connections until the returned function is called.
func answerDials(config netif.Config) (endpoint string, stop func(), err error) {
	l, err := netif.Listen(config)
	if err != nil {
		return "", func() {}, err
	}
	go func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			_ = conn.Close()
		}
	}()
	return l.Endpoint().String(), func() { _ = l.Close() }, nil
}

// Probe is the node's side. It ends when the doctor closes its input.
func Probe(ctx context.Context, in io.Reader, out io.Writer) error {
	requests := json.NewDecoder(in)
	var o request
	if err := requests.Decode(&o); err != nil {
		return err
	}
	f, config := gatherFacts(ctx, o.PluginDirs, o.Program), probeConfig(o.Key)
	f.Fabric = gatherFabric(ctx, o.Fabric, fabric.HasDevice())
	endpoint, stop, err := answerDials(config)
	defer stop()
	if err := (reply{Facts: &f, Endpoint: endpoint, NoListen: errorText(err)}).send(out); err != nil {
		return err
	}
	if err := requests.Decode(&o); err != nil {
		return err
	}
	if err := (reply{Failed: dialAll(ctx, config, os.Getenv("SLURMD_NODENAME"), o.Endpoints)}).send(out); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, in)
	return err
}

// targets returns the hosts that a node dials.
func targets(self string, endpoints map[string]string) []string {
	nodes := slices.DeleteFunc(slices.Sorted(maps.Keys(endpoints)), func(name string) bool { return name == self || name == thisHost })
	after, _ := slices.BinarySearch(nodes, self)
	chosen := slices.Concat(nodes[after:], nodes[:after])[:min(len(nodes), neighbours)]
	if endpoints[thisHost] != "" {
		chosen = append(chosen, thisHost)
	}
	return chosen
}

func dialAll(ctx context.Context, config netif.Config, self string, endpoints map[string]string) map[string]string {
	ctx, cancel := context.WithTimeoutCause(ctx, dialTimeout, fmt.Errorf("no answer in %v", dialTimeout))
	defer cancel()
	failed := map[string]string{}
	var mu sync.Mutex
	var dials sync.WaitGroup
	for _, target := range targets(self, endpoints) {
		dials.Go(func() {
			if err := dial(ctx, config, endpoints[target]); err != nil {
				mu.Lock()
				defer mu.Unlock()
				failed[target] = err.Error()
			}
		})
	}
	dials.Wait()
	return failed
}

func dial(ctx context.Context, config netif.Config, address string) error {
	endpoint, err := netif.ParseEndpoint(address)
	if err != nil {
		return err
	}
	conn, err := netif.Dial(ctx, config, endpoint, config.Self.Role, config.Self.ID)
	if _, reached := errors.AsType[*hello.MismatchError](err); reached {
		return nil // versions are judged from the facts
	}
	if unreachable, ok := errors.AsType[*netif.UnreachableError](err); ok && len(unreachable.Causes) > 0 {
		err = unreachable.Causes[0]
	}
	if err != nil {
		return fmt.Errorf("port %d at %v: %w", endpoint.Port, endpoint.Addrs, err)
	}
	return conn.Close()
}

// probe is the doctor's side.
func (ch *checker) probe(ctx context.Context, g nodeGroup) {
	config := probeConfig(hello.NewKey())
	config.Settings.Ports = ch.cluster.srunPorts // where a step's head listens
	endpoints := map[string]string{}
	endpoint, stop, err := answerDials(config)
	defer stop()
	endpoints[thisHost] = endpoint
	if err != nil {
		ch.report.Host.fail(checkNetwork, "cannot listen: "+err.Error(), "correct GOMPI_INTERFACES, or widen SrunPortRange")
	}
	s, err := ch.startStep(ctx, append(g.srunFlags("none"), "--input=all"), ProbeCommand)
	if err != nil {
		ch.report.Host.fail(checkSlurm, err.Error(), "put Slurm's commands on PATH")
		return
	}
	s.send(request{Key: config.Key, PluginDirs: ch.cluster.pluginDirs, Program: ch.Program, Fabric: ch.Fabric})
	first := s.collect(len(g.nodes))
	alive := 0
	for name, r := range first {
		if r.Facts != nil {
			alive++
		}
		if r.Endpoint != "" {
			endpoints[name] = r.Endpoint
		}
	}
	s.send(request{Endpoints: endpoints})
	second := s.collect(alive)
	reason := s.finish()

	for _, node := range g.nodes {
		switch r, answered := first[node.Name]; {
		case !answered:
			node.fail(checkSlurm, "a plain step did not run: "+reason, "make srun --mpi=none work there")
		case r.Facts == nil:
			node.fail(checkInstall, "gompi does not run from "+ch.self+" or PATH: "+reason, "install gompi on the node")
		default:
			node.judgeNode(*r.Facts, ch.here, ch.cluster.pluginDirs)
			node.judgeLimits(*r.Facts)
			node.judgeProviders(r.Facts.Fabric, ch.Fabric)
			node.judgeLockedMemory(r.Facts.Fabric)
			node.judgeListening(r.NoListen)
		}
	}
	judgeNetwork(g.nodes, endpoints, second)
	compareProviders(g.nodes)
}

// judgeNetwork blames a node that nobody reached, and otherwise the node whose dial failed.
func judgeNetwork(nodes []*Host, endpoints map[string]string, replies map[string]reply) {
	const remedy = "open the firewall for GOMPI_PORTS and SrunPortRange, or choose a network with GOMPI_INTERFACES"
	reached, missedBy := map[string]bool{thisHost: true}, map[string][]string{}
	for _, node := range nodes {
		r, answered := replies[node.Name]
		for _, target := range targets(node.Name, endpoints) {
			if r.Failed[target] != "" {
				missedBy[target] = append(missedBy[target], node.Name)
			} else if answered {
				reached[target] = true
			}
		}
	}
	for _, node := range nodes {
		if from := missedBy[node.Name]; from != nil && !reached[node.Name] {
			node.fail(checkNetwork, fmt.Sprintf("%s cannot connect to it: %s", hostlist.Compress(from), replies[from[0]].Failed[node.Name]), remedy)
		}
		failed := replies[node.Name].Failed
		if missed := slices.DeleteFunc(slices.Sorted(maps.Keys(failed)), func(target string) bool { return !reached[target] }); len(missed) > 0 {
			node.fail(checkNetwork, fmt.Sprintf("it cannot connect to %s: %s", hostlist.Compress(missed), failed[missed[0]]), remedy)
		}
	}
}
