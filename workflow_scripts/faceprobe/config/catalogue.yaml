# Models that a config may list by name or by Hugging Face id. An entry takes a model's keys.
# Here `trust_remote_code` only says that a model needs it: the config must still allow it.
# docs/models.md says which of these have been run.

smolvlm-256m: &smolvlm
  checkpoint: HuggingFaceTB/SmolVLM-256M-Instruct
  device: cpu
  processor: {do_image_splitting: false}  # the default is 17 tiles, at 17 times the cost
  resources: {cpus: 4, memory_gb: 6, minutes: 360}

smolvlm-500m:
  <<: *smolvlm
  checkpoint: HuggingFaceTB/SmolVLM-500M-Instruct

InternVL3-8B:
  checkpoint: OpenGVLab/InternVL3-8B
  trust_remote_code: true
  # With the system prompt that it was trained on. Some revisions' templates say "You are Qwen".
  chat_template: |-
    <|im_start|>system
    你是书生·万象，英文名是InternVL，是由上海人工智能实验室、清华大学及多家合作单位联合开发的多模态大语言模型。<|im_end|>
    {% for message in messages %}<|im_start|>{{ message.role }}
    {% for part in message.content %}{{ part.text if part.type == 'text' else '<image>\n' }}{% endfor %}<|im_end|>
    {% endfor %}{{ '<|im_start|>assistant\n' }}

# vLLM dropped this architecture after 0.10.2. Meta supports one image a prompt.
Llama-3.2-11B-Vision: &llama
  checkpoint: meta-llama/Llama-3.2-11B-Vision-Instruct
  engine: transformers
  correction: llama
  also_stitched: true
  resources: {memory_gb: 64, minutes: 240}

Llama-3.2-11B-Vision-stitched:
  <<: *llama
  layout: stitched

# Not in vLLM. The time allows for one pass per question, should the fast path be refused.
LLaVA-OneVision-1.5-8B:
  checkpoint: lmms-lab/LLaVA-OneVision-1.5-8B-Instruct
  engine: transformers
  environment: transformers-4
  trust_remote_code: true
  correction: llava
  resources: {minutes: 480}

Molmo-7B-O:
  checkpoint: allenai/Molmo-7B-O-0924
  environment: transformers-4
  trust_remote_code: true
  correction: molmo
  # What its own processor writes. vLLM puts the images before it.
  chat_template: "User: {{ messages[0]['content'] }} Assistant:"
  also_stitched: true  # it was trained on one image a prompt
  engine_args:
    max_model_len: 4096  # the model's own limit
    mm_encoder_attn_backend: TORCH_SDPA  # the others scramble its images on a GPU
  resources: {memory_gb: 64, minutes: 120}  # its weights are stored in float32

Qwen2.5-VL-7B:
  checkpoint: Qwen/Qwen2.5-VL-7B-Instruct
  # 1,036 px squared, which a 1,024 px face rounds to. Uncapped, vLLM's start-up runs out of memory.
  processor: {max_pixels: 1073296}
