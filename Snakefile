# Do VLMs reason about faces? images -> vectors -> pairs -> answers -> tables -> report.
from snakemake.exceptions import WorkflowError

from faceprobe.config.loader import base_configfile, read_config
from faceprobe.core.errors import UserError
from faceprobe.workflow import patches
from faceprobe.workflow.runs import start
from faceprobe.workflow.terminal import quieten
from faceprobe.workflow.wiring import Targets, Wiring, any_of

quieten(workflow)
try:
    if workflow.is_main_process:  # A job on a compute node reads only the frozen launch.
        read_config(base_configfile())  # Snakemake's own reader has no limits.
        workflow.configfile(base_configfile())
    this_run = start(workflow, config)
except UserError as error:
    raise WorkflowError(str(error)) from None

study, paths, scratch = this_run.launch.study, this_run.launch.paths, this_run.scratch
wiring = Wiring(this_run, workflow)
targets = Targets(wiring)
LOCAL = [model.name for model in study.asked if not model.is_remote]
SERVED = [model.name for model in study.asked if model.is_remote]
patches.quote_python()
patches.allow_any_gpu_type()
patches.keep_slurm_conf()
patches.notice_forgotten_jobs()
patches.poll_steadily()
patches.leave_account_to_slurm()
patches.trust_stamps(paths.made_from)


# Each rule runs the function of its name in workflow_scripts/faceprobe/workflow/steps/, on one step.
# Its inputs and its output are stamps, so a job that fails leaves the last good results in place.
# A cluster job runs offline, since a compute node may have no network.
include: "rules/resources.smk"
include: "rules/fetch.smk"
include: "rules/stores.smk"
include: "rules/embedding.smk"
include: "rules/pairs.smk"
include: "rules/conditions.smk"
include: "rules/inference.smk"
include: "rules/inside.smk"
include: "rules/trial.smk"
include: "rules/analysis.smk"
include: "rules/report.smk"


rule all:
    """Makes the study's tables and its report."""
    default_target: True
    input:
        targets.whole_study,
        targets.for_the_report,


rule result:
    """Brings any one file of the results up to date, as a target or for another workflow."""
    input:
        targets.source_of_file,
    output:
        update(paths.results / "{file}"),
    log:
        paths.log("result", "{file}"),
    wildcard_constraints:
        file=targets.any_file(),
    localrule: True
    shell:
        "ls {output:q} > {log:q} 2>&1 || (echo This study has nothing for {output:q}. >&2; false)"


onsuccess:
    targets.show_new_results()
