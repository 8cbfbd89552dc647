package launchplan

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"testing"
)

const (
	goodPlugin    = "good-plugin"
	failingPlugin = "failing-plugin"
)

// TestMain stands in for the helper, and logs as the plugin library sometimes does while it closes.
func TestMain(m *testing.M) {
	if len(os.Args) != 3 || os.Args[1] != goodPlugin && os.Args[1] != failingPlugin {
		os.Exit(m.Run())
	}
	err := Answer(os.Stdin, os.Stdout, func(req Request) ([]Command, error) {
		fmt.Fprintln(os.Stderr, "[ERR] yamux: Failed to write header")
		if os.Args[1] == failingPlugin {
			return nil, errors.New("no such host")
		}
		return []Command{{Hosts: req.Hosts, Argv: req.Daemon, TicketInEnv: true}}, nil
	})
	if err != nil {
		panic(err)
	}
}

func TestCommandsComeBackWhole(t *testing.T) {
	req := Request{Hosts: []string{"n1", "n2"}, Daemon: []string{"/caf\xe9/gompi", "a b"}}
	got, err := Ask(t.Context(), os.Args[0], goodPlugin, req)
	want := []Command{{Hosts: req.Hosts, Argv: req.Daemon, TicketInEnv: true}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestAPluginsErrorComesWithoutTheLibrarysLog(t *testing.T) {
	_, err := Ask(t.Context(), os.Args[0], failingPlugin, Request{})
	if err == nil || err.Error() != "no such host" {
		t.Errorf("got %v, want only the plugin's error", err)
	}
}
