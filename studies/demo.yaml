# A small study that any machine can run: the ORL faces and SmolVLM-256M, on the CPU.
study: demo
dataset:
  kind: orl
embedding:
  device: cpu
  fallback: dinov2  # where InsightFace's pack cannot be downloaded; the tables say which was used
pairs:
  per_setup: 2
  ordinary: 14  # of each kind, for the scorecard. It takes hundreds to decide most of its questions
  max_per_identity: 1  # so that no person is in two quartets
  match: []
controls:
  face_only: false  # these photographs show little else
models:
  - smolvlm-256m
