# Models that a config may list by name. An entry takes the keys of a model in config.yaml.
# Here `trust_remote_code` only says that a model needs it: the config must still allow it.
# docs/models.md says which of these have been run.

smolvlm-256m: &smolvlm
  checkpoint: HuggingFaceTB/SmolVLM-256M-Instruct
  device: cpu
  processor: {do_image_splitting: false}  # the default is 17 tiles, at 17 times the cost
  resources: {cpus: 4, memory_gb: 6, minutes: 120}

smolvlm-500m:
  <<: *smolvlm
  checkpoint: HuggingFaceTB/SmolVLM-500M-Instruct

InternVL3-8B:
  checkpoint: OpenGVLab/InternVL3-8B
  trust_remote_code: true
  processor: {max_dynamic_patch: 12}  # tiles an image; a pair then fits in 8,192 tokens

# vLLM dropped this architecture after 0.10.2.
Llama-3.2-11B-Vision: &llama
  checkpoint: meta-llama/Llama-3.2-11B-Vision-Instruct
  engine: transformers
  resources: {memory_gb: 64}

# Llama's text attends to one image only, so it can compare two faces only within one picture.
Llama-3.2-11B-Vision-stitched:
  <<: *llama
  layout: stitched

# Not in vLLM. Its remote code takes one pass per question, hence the time.
LLaVA-OneVision-1.5-8B:
  checkpoint: lmms-lab/LLaVA-OneVision-1.5-8B-Instruct
  engine: transformers
  environment: transformers-4
  trust_remote_code: true
  resources: {minutes: 240}

Molmo-7B-O:
  checkpoint: allenai/Molmo-7B-O-0924
  environment: transformers-4
  trust_remote_code: true
  # What its own processor writes. vLLM puts the images before it.
  chat_template: "User: {{ messages[0]['content'] }} Assistant:"
  engine_args: {max_model_len: 4096}  # the model's own limit
  resources: {memory_gb: 64}  # its weights are stored in float32

Qwen2.5-VL-7B:
  checkpoint: Qwen/Qwen2.5-VL-7B-Instruct
  # 1,036 px squared, which a 1,024 px face rounds to. Uncapped, vLLM's start-up runs out of memory.
  processor: {max_pixels: 1073296}
