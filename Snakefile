# Do VLMs reason about faces? images -> vectors -> pairs -> answers -> tables -> report.
import shlex
import sys
from pathlib import Path

from snakemake.exceptions import WorkflowError

from faceprobe.config.loading import base_configfile, read_config
from faceprobe.core.errors import UserError
from faceprobe.workflow import patches
from faceprobe.workflow.launch import Launch
from faceprobe.workflow.plan import launched
from faceprobe.workflow.studies import study_of

if workflow.is_main_process:
    try:
        # Snakemake's own reader has no limits, and lets a repeated key pass.
        for path in [base_configfile(), *workflow.configfiles]:
            read_config(Path(path))
        workflow.configfile(base_configfile())
        launch, plan = launched(study_of(config, "the config"))
    except UserError as error:
        raise WorkflowError(str(error)) from None
    patches.hand_to_jobs(workflow, launch.configfile)
else:  # On a compute node, for the one job that it was started for.
    launch, plan = Launch.open(Path(workflow.overwrite_configfiles[0])), None

STEP = shlex.join([sys.executable, "-P", "-m", "faceprobe", "step", str(launch.configfile)])
OFFLINE = "HF_HUB_OFFLINE=1 HF_HUB_DISABLE_PROGRESS_BARS=1"
paths, settings = launch.paths, launch.study
MODELS = {model.name: model for model in settings.asked}
others_rules = {each.name for each in workflow.rules}  # Of a Snakefile that includes this one.
patches.quote_python()
patches.allow_any_gpu_type()
patches.keep_slurm_conf()


wildcard_constraints:
    model="[^/]+",
    environment="[^/]+",
    role="ranking|audit",
    shard=r"\d+",
    shards=r"\d+",


include: "rules/staleness.smk"
include: "rules/resources.smk"
include: "rules/fetch.smk"
include: "rules/datasets.smk"
include: "rules/embedding.smk"
include: "rules/pairs.smk"
include: "rules/conditions.smk"
include: "rules/inference.smk"
include: "rules/trial.smk"
include: "rules/analysis.smk"
include: "rules/report.smk"


# The study's tables and its report.
rule all:
    default_target: True
    input:
        rules.score.output,
        rules.report.output,


# Everything that needs the network: environments, weights and the demo's faces.
rule fetch:
    input:
        [environment.ready for environment in ENVIRONMENTS.values()],
        expand(rules.fetch_model.output, model=MODELS),
        expand(rules.fetch_embedder.output, role=settings.embedders),
        paths.downloads,
    localrule: True


if plan:
    patches.rerun_by_records(
        workflow,
        stale=[step.record for step in plan.steps if plan.is_stale(step)],
        always=ERRANDS,
        ours={each.name for each in workflow.rules} - others_rules,
    )


onsuccess:
    show_new_tables()
