# Models that a config may list by name. An entry takes the keys of a model in config.yaml.
# docs/models.md says which of these have been run.

smolvlm-256m: &smolvlm
  checkpoint: HuggingFaceTB/SmolVLM-256M-Instruct
  device: cpu
  processor: {do_image_splitting: false}  # the default is 17 tiles, at 17 times the cost
  resources: {cpus: 4, memory_gb: 6, minutes: 120}

smolvlm-500m:
  <<: *smolvlm
  checkpoint: HuggingFaceTB/SmolVLM-500M-Instruct

InternVL3-8B: {checkpoint: OpenGVLab/InternVL3-8B-hf}
Llama-3.2-11B-Vision: {checkpoint: meta-llama/Llama-3.2-11B-Vision-Instruct, engine: transformers}
LLaVA-OneVision-1.5-8B: {checkpoint: lmms-lab/LLaVA-OneVision-1.5-8B-Instruct, engine: transformers}
Molmo-7B-O: {checkpoint: allenai/Molmo-7B-O-0924}
Qwen2.5-VL-7B: {checkpoint: Qwen/Qwen2.5-VL-7B-Instruct}
