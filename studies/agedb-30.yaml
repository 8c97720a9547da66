# AgeDB-30's 6,000 pairs, as aligned crops. Put agedb_30.bin into data/: it comes with InsightFace's
# training sets, such as faces_emore.zip. See docs/benchmarks.md.
study: agedb-30
dataset: {kind: pairs}
pairs: {format: insightface-bin, ready_made: data/agedb_30.bin}
probes: {attributes: false}
controls: {face_only: false}
