# The demo as that release had it.
study: demo
dataset:
  kind: orl
embedding:
  device: cpu
  fallback: dinov2
pairs:
  per_setup: 2
  ordinary: 16
  max_per_identity: 1
  match: []
probes:
  question_count: 5
controls:
  inside: true
  face_only: false
models:
  - smolvlm-256m
