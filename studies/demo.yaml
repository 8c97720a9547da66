# A small study that any machine can run: the ORL faces and SmolVLM-256M, on the CPU.
# Five minutes pay for about 120 images. They all go to ordinary pairs, which the scorecard needs,
# since the paper's four setups would take 240 to hold. An AUC needs about 0.65 for a yes here.
study: demo
dataset:
  kind: orl
embedding:
  device: cpu
  fallback: dinov2  # where InsightFace's pack cannot be downloaded; the tables say which was used
pairs:
  # The first 60 ordinary pairs of each kind that faceprobe draws at its default seed, audited with
  # ArcFace (w600k_mbf). They are listed so that every machine asks the same, whatever its embedder.
  ready_made: studies/demo.csv
probes:
  question_count: 25  # every second of the 50
controls:
  face_only: false  # it would double the time, and these photographs show little but the face
models:
  - smolvlm-256m
