from faceprobe.workflow.slurm import Allocation

# Snakemake's name for each resource, and the Allocation's.
RESOURCES = {
    "gpu": "gpus",
    "gpu_model": "gpu_type",
    "mem_mb": "memory_mb",
    "runtime": "minutes",
    "slurm_account": "account",
    "slurm_partition": "partition",
}


# On one machine, GPU jobs take turns. On a cluster, this scope puts no limit on them.
resource_scopes:
    gpu_turn="local",


def job_resources(rule, settings_of):
    """Returns a rule's resources, from the part of the config that `settings_of` finds."""

    def allocation(wildcards, attempt):
        job = settings_of(wildcards)
        first = Allocation.of(job.resources, job.device, study.cluster)
        return first.for_attempt(attempt, rule, list(wildcards))

    def resource(field):
        return lambda wildcards, attempt: getattr(allocation(wildcards, attempt), field)

    return {name: resource(field) for name, field in RESOURCES.items()} | {
        "nodes": 1,
        "gpu_turn": lambda wildcards: min(allocation(wildcards, 1).gpus, 1),
    }
