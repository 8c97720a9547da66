"""A real one-node SLURM with dummy GPUs, in a network namespace that has only loopback.

It needs root, and Debian's slurmctld, slurmd, slurm-client, munge and iproute2.
"""

import os
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager

CONFIG = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0
MailProg=/bin/true
MinJobAge={min_job_age}
GresTypes=gpu
NodeName={host} NodeAddr=127.0.0.1 CPUs=4 RealMemory=20000 Gres=gpu:dummy-80gb:2
PartitionName=usual Nodes=ALL Default=YES
PartitionName=gpus Nodes=ALL
"""

# The second address is for getaddrinfo, which does not count 127.0.0.1 as IPv4 being set up.
NAMESPACE = "ip link set lo up && ip address add 127.0.0.2/8 dev lo && echo ready && exec cat"


class Cluster:
    """As on many real ones, its commands find it by SLURM_CONF alone."""

    def __init__(self, pid, config):
        self.pid, self.config = pid, config

    def inside(self, folder="/"):
        """What to put before a command to run it on the cluster's login node."""
        place = "env", f"--chdir={folder}", f"SLURM_CONF={self.config}"
        return ["nsenter", f"--target={self.pid}", "--net", *place]

    def output(self, *command):
        return subprocess.run([*self.inside(), *command], capture_output=True, text=True).stdout

    def jobs(self):
        """Every job so far, oldest first, as scontrol describes it."""
        lines = self.output("scontrol", "--oneliner", "show", "jobs").splitlines()
        jobs = [dict(word.split("=", 1) for word in line.split() if "=" in word) for line in lines]
        return sorted(filter(None, jobs), key=lambda job: int(job["JobId"]))


def _until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "SLURM did not respond in time"
        time.sleep(0.2)


@contextmanager
def running_cluster(folder, min_job_age=3600):
    assert os.geteuid() == 0, "The SLURM tests need root."
    host = socket.gethostname().partition(".")[0]
    config = CONFIG.format(host=host, folder=folder, min_job_age=min_job_age)
    (folder / "slurm.conf").write_text(config)
    (folder / "gres.conf").write_text(f"Name=gpu Type=dummy-80gb File={folder}/gpu[0-1]\n")
    for gpu in "gpu0", "gpu1":
        subprocess.run(["mknod", folder / gpu, "c", "1", "3"], check=True)
    (folder / "key").write_bytes(os.urandom(128))
    (folder / "key").chmod(0o600)

    with ExitStack() as stack:

        def start(*command, **streams):
            process = stack.enter_context(subprocess.Popen(command, **streams))
            stack.callback(process.terminate)
            return process

        holder = start(
            *("unshare", "--net", "sh", "-c", NAMESPACE),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert holder.stdout.readline() == b"ready\n"
        cluster = Cluster(holder.pid, folder / "slurm.conf")
        files = {"socket": "munge", "key-file": "key", "pid-file": "munge.pid", "seed-file": "seed"}
        options = [f"--{option}={folder / name}" for option, name in files.items()]
        start(*cluster.inside(), "munged", "--foreground", "--force", *options)
        _until((folder / "munge").exists)
        for daemon in "slurmctld", "slurmd":
            start(*cluster.inside(), daemon, "-D")
        _until(lambda: "idle" in cluster.output("sinfo"))
        try:
            yield cluster
        finally:
            cluster.output("scancel", "--me")
            _until(lambda: not cluster.output("squeue", "--noheader"))
