# Do VLMs reason about faces? images -> vectors -> pairs -> answers -> tables.

from snakemake.exceptions import WorkflowError

from faceprobe.base.config import base_configfile, validate
from faceprobe.base.errors import UserError
from faceprobe.wiring.plan import Plan


configfile: base_configfile()


try:
    plan = Plan(validate(config, "the config"))
except UserError as error:
    raise WorkflowError(str(error)) from None

FACEPROBE, CONFIGFILE = plan.faceprobe, plan.configfile
OFFLINE = "HF_HUB_OFFLINE=1 HF_HUB_DISABLE_PROGRESS_BARS=1"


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
include: "rules/analysis.smk"


# The study's tables.
rule all:
    default_target: True
    input:
        rules.score.output,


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
