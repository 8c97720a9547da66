# A small study that any machine can run: the ORL faces and SmolVLM-256M, on the CPU.
study: demo
dataset:
  kind: orl
embedding:
  device: cpu
  fallback: dinov2  # where InsightFace's pack cannot be downloaded; the tables say which was used
pairs:
  per_setup: 2
  ordinary: 7  # of each kind, for the scorecard
  max_per_identity: 1  # so that the few pairs are independent
  match: []
models:
  - smolvlm-256m
