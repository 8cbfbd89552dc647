package pmifront

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gompi-hpc/gompi/internal/proto/pmi"
	"github.com/gompi-hpc/gompi/internal/proto/pmix"
)

func TestPMI2SpawnSplitsPrograms(t *testing.T) {
	request := pmi.New("spawn").With("ncmds", "2").
		With("subcmd", "a").With("maxprocs", "2").With("argv0", "x").With("argv1", "y;z").
		With("subcmd", "b").With("maxprocs", "1").With("infokey0", "wdir").With("infoval0", "/d").With("infokey1", "host").With("infoval1", "n2")
	want := []pmix.App{
		{Command: "a", Args: []string{"a", "x", "y;z"}, Count: 2},
		{Command: "b", Args: []string{"b"}, Count: 1, Infos: []pmix.Info{{Key: pmix.KeyHost, Value: pmix.String("n2")}, {Key: pmix.KeyWorkDir, Value: pmix.String("/d")}}},
	}
	if diff := cmp.Diff(want, appsV2(request)); diff != "" {
		t.Error(diff)
	}
}
