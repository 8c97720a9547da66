# Do VLMs reason about faces? images -> vectors -> pairs -> answers -> tables -> report.
from snakemake.exceptions import WorkflowError

from faceprobe.config.loading import base_configfile, read_config
from faceprobe.core.errors import UserError
from faceprobe.workflow import patches
from faceprobe.workflow.start import start
from faceprobe.workflow.targets import Targets
from faceprobe.workflow.terminal import quieten
from faceprobe.workflow.wiring import Wiring, any_of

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
LOCAL = [model.name for model in study.asked if not model.server]
SERVED = [model.name for model in study.asked if model.server]
patches.quote_python()
patches.allow_any_gpu_type()
patches.keep_slurm_conf()
patches.notice_forgotten_jobs()
patches.trust_stamps(paths.made_from)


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


# The study's tables and its report.
rule all:
    default_target: True
    input:
        targets.whole_study,
        targets.for_the_report,


# Any file of the results, as a target or as the input of another workflow's rule.
rule result:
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
