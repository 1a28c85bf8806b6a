#!/bin/bash
# Runs a program on ferry under Slurm:
#
#     FERRY=/opt/ferry sbatch --nodes=2 --ntasks-per-node=32 job.sbatch ./your-program ARGUMENT...
#
#SBATCH --job-name=ferry
#SBATCH --ntasks-per-node=2
#SBATCH --time=10
set -eu

# Not needed where ferry is on for the site or the user, or its module is loaded.
export OMPI_MCA_opal_mca_base_component_path=${FERRY:?must be the prefix of ferry}/lib/openmpi:SYSTEM_DEFAULT

# Stop if ferry cannot run, rather than go on with another PML.
export OMPI_MCA_pml=ferry

# End a job whose deadlock is proven, rather than use up the allocation. A slow one goes on.
export OMPI_MCA_pml_ferry_deadlock_abort=1

srun --mpi=pmix "$@"
