# Set the account, partition and GPU type under `cluster` in config.yaml.
executor: slurm
jobs: 32
local-cores: 2  # downloads and summaries run on the login node
retries: 2  # each continues from the answer store, with more time or memory if that ran out
latency-wait: 60  # seconds for a shared file system to show a job's output
slurm-status-command: squeue  # sacct misses cancelled jobs, and hangs where there is no accounting
slurm-init-seconds-before-status-checks: 30  # between all polls; each is one squeue for all jobs
slurm-requeue: true  # so that a pre-empted job goes back into the queue
