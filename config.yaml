# The study of "Do VLMs Reason About Faces?", on audited pairs. docs/config.md describes every key.
# For another study, keep its differences in a file of its own: snakemake --configfile my.yaml

study: paper  # results go to results/<study>/
work: work  # environments, downloads and the answer store, shared by all studies

cluster:  # for `snakemake --profile slurm`; null leaves it to the cluster's default
  account: null
  partition: null
  gpu_type: null  # such as h100 or a100-80gb
  cuda: 13  # 12 where nvidia-smi shows a driver before 580

dataset:
  kind: celebamask-hq  # or `folders`, `manifest` or `pairs`
  root: data/CelebAMask-HQ  # with CelebA's identity_CelebA.txt added: see docs/data.md

embedding:
  model: arcface  # or `dinov2`, for similarity of appearance
  pack: buffalo_l  # or a folder with a detector and an ArcFace model
  device: auto  # the job's GPU if it has one, else the CPU

pairs:
  strategy: verified  # the hardest and easiest pairs that the audit does not flag: see docs/pairs.md
  per_setup: 50
  match: [male, young, pale_skin]  # the paper's gender, age and skin tone
  balance: true  # every setup has the same mix of the matched columns
  ordinary: 500  # random pairs of each kind, or as many as there are; the scorecard rests on them

probes:
  questions: null  # the built-in 50, or a CSV of id, region and question

controls:  # studies/verified.yaml has all of them
  face_only: true  # ask again with all but the face made grey, since hair and clothes tell people apart too

# A known name, a Hugging Face id, a folder, or a mapping: see docs/models.md.
# `trust_remote_code` lets a checkpoint run its own Python code, which three of these need.
models:
  - {name: InternVL3-8B, trust_remote_code: true}
  - Llama-3.2-11B-Vision  # gated: ask for access, then run `hf auth login`
  - {name: LLaVA-OneVision-1.5-8B, trust_remote_code: true}
  - {name: Molmo-7B-O, trust_remote_code: true}
  - Qwen2.5-VL-7B

scoring:
  tau_same: 0.80  # "same" is coherent at this agreement or more
  tau_different: 0.88  # "different" is coherent at this agreement or less
