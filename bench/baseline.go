package main

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/gompi-hpc/gompi/bench/internal/suite"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

// makeServerSwitchable lets the cluster's user choose which checkout's gompid a step runs. The plugin has
// gompid's path compiled in, so that path becomes a link to a link in the user's working directory.
func makeServerSwitchable(c *testcluster.Cluster, o suite.Options) error {
	installed := filepath.Join(c.Prefix, "bin/gompid")
	link := filepath.Join(c.Home, suite.ServerLink)
	return errors.Join(os.Remove(installed), os.Symlink(link, installed), os.Symlink(o.Program("gompid", suite.Ours), link))
}
