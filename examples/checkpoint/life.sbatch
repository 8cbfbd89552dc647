#!/bin/bash
#SBATCH --nodes=2 --ntasks=4 --time=1:00:00
#SBATCH --signal=USR1@120
#SBATCH --requeue --open-mode=append
set -e

srun --mpi=gompi ./checkpoint -resume life.ckpt "$@"

# The program removes its checkpoint once it has finished.
if [ -e life.ckpt ]; then
	scontrol requeue "$SLURM_JOB_ID"
fi
