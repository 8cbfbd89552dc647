// Package pluginrpc is both ends of the one call that gompi makes to a launcher
// plugin, over hashicorp/go-plugin. It keeps that library out of the public
// interface, package launcher, which documents the types.
package pluginrpc

import (
	"errors"
	"fmt"
	"net/rpc"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"

	"github.com/gompi-hpc/gompi/internal/proto/launchplan"
)

const pluginName = "launcher"

// handshake's version rises only when a change would break existing plugins;
// new fields do not.
var handshake = plugin.HandshakeConfig{
	ProtocolVersion:  1,
	MagicCookieKey:   "GOMPI_INTERNAL_PLUGIN",
	MagicCookieValue: pluginName,
}

// Service is the plugin's end. It is exported for net/rpc.
type Service struct {
	plan func(launchplan.Request) ([]launchplan.Command, error)
}

// Plan is the remote call.
func (s *Service) Plan(req launchplan.Request, commands *[]launchplan.Command) (err error) {
	*commands, err = s.plan(req)
	return err
}

type glue struct{ service *Service }

func (g glue) Server(*plugin.MuxBroker) (any, error)                { return g.service, nil }
func (glue) Client(_ *plugin.MuxBroker, c *rpc.Client) (any, error) { return c, nil }

// Serve runs the plugin's end.
func Serve(plan func(launchplan.Request) ([]launchplan.Command, error)) {
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: handshake,
		Plugins:         plugin.PluginSet{pluginName: glue{&Service{plan}}},
		Logger:          hclog.NewNullLogger(),
	})
}

// Plan starts the plugin at path, makes the call and ends the plugin. Its socket goes in dir.
func Plan(path, dir string, req launchplan.Request) ([]launchplan.Command, error) {
	cmd := exec.Command(path)
	cmd.Env = append(os.Environ(), plugin.EnvUnixSocketDir+"="+dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	client := plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig: handshake,
		Plugins:         plugin.PluginSet{pluginName: glue{}},
		Cmd:             cmd,
		StartTimeout:    30 * time.Second,
		Logger:          hclog.NewNullLogger(),
	})
	defer client.Kill()
	protocol, err := client.Client()
	if err != nil {
		return nil, fmt.Errorf("%s does not answer as a launcher plugin of protocol %d: %w", path, handshake.ProtocolVersion, err)
	}
	raw, err := protocol.Dispense(pluginName)
	if err != nil {
		return nil, err
	}
	caller, ok := raw.(*rpc.Client)
	if !ok {
		return nil, errors.New("the plugin does not speak net/rpc")
	}
	var commands []launchplan.Command
	err = caller.Call("Plugin.Plan", req, &commands)
	return commands, err
}
