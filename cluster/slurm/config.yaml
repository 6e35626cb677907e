# Everything about your cluster, for `snakemake --profile slurm`. The lines marked EDIT are the usual changes.
executor: slurm
jobs: 100                            # in the queue at once
local-cores: 2                       # for the cheap steps, which run where Snakemake does

default-resources:
  mem_mb_per_cpu: 1800
  # slurm_account: my-account        # EDIT; left out, Snakemake guesses it
  # slurm_partition: compute         # EDIT; left out, the cluster's default

set-resources:
  simulate:                          # one 3D run; it checkpoints near the time limit and is submitted again
    tasks: 128                       # EDIT: MPI ranks, at least 2
    runtime: 17h                     # EDIT
    mpi: srun                        # EDIT: add --mpi=pmix for Open MPI, or --mpi=pmi2 for MPICH or Intel MPI
    # setup: module load gcc openmpi svmultiphysics
    # prefix: apptainer exec /path/to/svmultiphysics.sif
    # executable: /path/to/svmultiphysics
  sample:                            # the DREAM chains of one method
    tasks: 4                         # at least 2
    runtime: 1h
    mpi: srun --mpi=pmi2             # suits the MPICH that comes with hemocal
    # setup: module load openmpi && export MPI4PY_MPIABI=openmpi    # the cluster's own MPI, with its launcher

set-threads:
  sample: 1                          # one core a rank

retries: 2                           # after a node failure or a kill; the run resumes from its checkpoint
keep-going: true
show-failed-logs: true
latency-wait: 60
scheduler: greedy
slurm-status-command: squeue         # sacct never shows Snakemake a cancelled job
slurm-init-seconds-before-status-checks: 20
