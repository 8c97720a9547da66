# A small study that any machine can run: the ORL faces and SmolVLM-256M, on the CPU.
# Images cost the time, and a further pair of the same images costs little. So each image is in six
# pairs, and there are none of the paper's four setups, which cannot tell sight from bias.
study: demo
dataset:
  kind: orl
embedding:
  device: cpu
  fallback: dinov2  # where InsightFace's pack cannot be downloaded; the tables say which was used
pairs:
  # Four random images of each of the 37 people who have four that the audit passes, with ArcFace
  # (w600k_mbf). Each is paired with the other three, and with three strangers in the same order.
  # They are listed so that every machine asks the same, whatever its embedder.
  ready_made: studies/demo.csv
probes:
  question_count: 25  # every second of the 50
controls:
  face_only: false  # it would double the time, and these photographs show little but the face
models:
  - smolvlm-256m
