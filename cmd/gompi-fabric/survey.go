//go:build cgo

package main

import (
	"os"
	"regexp"

	"github.com/gompi-hpc/gompi/cmd/internal/fabric"
	"github.com/gompi-hpc/gompi/internal/net/libfabric"
	"github.com/gompi-hpc/gompi/internal/settings"
	_ "github.com/gompi-hpc/gompi/mpilib/ofi"
)

func survey() *fabric.Survey {
	loaded, _ := settings.Load(os.Environ()) // gompi reports a bad value
	version, usable, err := libfabric.Providers()
	var choice libfabric.Choice
	if err == nil {
		choice, err = libfabric.Choose(libfabric.Wanted{Interfaces: loaded.Interfaces})
	}
	s := &fabric.Survey{Library: loadedLibrary(), Version: version, Chosen: describe(choice.Provider), Reason: choice.Reason}
	for _, p := range usable {
		s.Providers = append(s.Providers, describe(p))
	}
	if err != nil {
		s.Error = err.Error()
	}
	return s
}

func describe(p libfabric.Provider) fabric.Provider {
	return fabric.Provider{Name: p.Name, Domain: p.Domain, RMA: p.RMA}
}

// loadedLibrary tells a vendor's libfabric from the distribution's.
func loadedLibrary() string {
	maps, _ := os.ReadFile("/proc/self/maps") // without it the path is unknown
	return string(regexp.MustCompile(`/.*/libfabric\.so.*`).Find(maps))
}
