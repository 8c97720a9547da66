"""The config's sections on where jobs run, and on the resources that they ask for."""

from typing import Annotated, Literal

from pydantic import Field

from faceprobe.config.sections import (
    Count,
    GpuType,
    Section,
)


class Resources(Section):
    """What one job asks the cluster for. None of it can change a result."""

    gpus: Annotated[int, Field(strict=True, ge=0)] | None = None
    """The GPUs for each job, all on one node. The default is 1, or 0 with `device: cpu`."""
    cpus: Count = 8
    """The CPU cores for each job."""
    memory_gb: Count = 48
    """The main memory for each job."""
    minutes: Count = 60
    """The time limit of each job."""
    partition: str | None = None
    """The partition for these jobs, in place of `cluster.partition`."""
    gpu_type: GpuType | None = None
    """The kind of GPU for these jobs, in place of `cluster.gpu_type`."""

    def gpus_on(self, device: str) -> int:
        """Returns how many GPUs a job on this device asks for."""
        if self.gpus is not None:
            return self.gpus
        return 0 if device == "cpu" else 1


class EditingResources(Resources):
    cpus: Count = 4
    """The CPU cores for each job, which uses no more than 4."""
    memory_gb: Count = 2
    """The main memory for each job."""


class Editing(Section):
    shards: Count = 1
    """How many jobs to split the edits and the transplants over. They need no GPU."""
    resources: EditingResources = EditingResources()

    @property
    def device(self) -> str:
        return "cpu"


class Cluster(Section):
    account: Annotated[str, Field(coerce_numbers_to_str=True)] | None = None
    """The SLURM account to charge."""
    partition: str | None = None
    """The SLURM partition to submit to."""
    gpu_type: GpuType | None = None
    """SLURM's name for a kind of GPU, such as `a100-80gb`."""
    cuda: Literal[12, 13] = 13
    """The version of CUDA to install for. Use 12 with
    [drivers before 580](cluster.md#what-a-node-needs)."""
