# By Hugging Face id, the keys that a known model takes in place of its own when it is looked inside.

# Its own code comes with no processor for transformers. This is its authors' conversion of the same weights.
OpenGVLab/InternVL3-8B:
  checkpoint: OpenGVLab/InternVL3-8B-hf
  environment: transformers-torchvision
  trust_remote_code: false
  placeholder: ["<image>", "<IMG_CONTEXT>"]  # an image in its chat template, before and after
