# A small study that any machine can run: the ORL faces and SmolVLM-256M, on the CPU.
study: demo
dataset:
  kind: orl
embedding:
  device: cpu
  fallback: dinov2  # where InsightFace's pack cannot be downloaded; the tables say which was used
pairs:
  per_setup: 2
  ordinary: 16  # of each kind. It takes hundreds to decide most of the scorecard's questions
  max_per_identity: 1  # so that no person is in two quartets
  match: []
probes:
  question_count: 5  # of the 50, which leaves the time to look inside the model
controls:
  inside: true
  face_only: false  # it would double the time, and these photographs show little but the face
models:
  - smolvlm-256m
