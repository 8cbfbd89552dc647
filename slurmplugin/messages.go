package slurmplugin

// The plugin's C prints a few more: see shim/srun.c and shim/progress.c.
const (
	msgNotByHand   = "gompi: gompid is started by Slurm, not by hand; run your program with srun --mpi=gompi, or with gompi run"
	msgPluginSkew  = "gompi: on %s, mpi_gompi.so speaks version %s of the plugin conversation and gompid %s speaks version %s; install both from one release and reload slurmd"
	msgCannotServe = "gompid on %s cannot serve this step: %v; check the installation with gompi doctor"
	msgStepdDied   = "slurmstepd on %s died (see that node's slurmd.log and kernel log)"
)
