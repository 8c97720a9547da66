# Do VLMs reason about faces? images -> vectors -> pairs -> answers -> tables -> report.

from pathlib import Path

from snakemake.exceptions import WorkflowError

from faceprobe.base.config import validate
from faceprobe.base.config_files import base_configfile, read_config
from faceprobe.base.errors import UserError
from faceprobe.wiring.job_command import allow_any_gpu_type, quote_python
from faceprobe.wiring.plan import Plan


def or_stop(step):
    try:
        return step()
    except UserError as error:
        raise WorkflowError(str(error)) from None


# Snakemake's own reader has no limits, and lets a repeated key pass.
or_stop(lambda: [read_config(Path(path)) for path in [base_configfile(), *workflow.configfiles]])


configfile: base_configfile()


plan = or_stop(lambda: Plan(validate(config, "the config")))
FACEPROBE, CONFIGFILE = plan.faceprobe, plan.configfile
OFFLINE = "HF_HUB_OFFLINE=1 HF_HUB_DISABLE_PROGRESS_BARS=1"
quote_python()
allow_any_gpu_type()


wildcard_constraints:
    model="[^/]+",
    environment="[^/]+",
    role="ranking|audit",
    shard=r"\d+",
    shards=r"\d+",


include: "rules/resources.smk"
include: "rules/fetch.smk"
include: "rules/datasets.smk"
include: "rules/embedding.smk"
include: "rules/pairs.smk"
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
        [environment.ready for environment in plan.environments.values()],
        expand(rules.fetch_model.output, model=plan.models),
        expand(rules.fetch_embedder.output, role=plan.embedders),
        plan.downloads,
    localrule: True


onstart:
    plan.freeze()


onsuccess:
    plan.show_new_tables()
