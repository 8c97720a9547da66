# RFW's four groups of 6,000 pairs. Ask its authors for the test set, and unpack it as data/rfw/test.
# See docs/benchmarks.md.
study: rfw
dataset: {kind: pairs, root: data/rfw}
pairs: {format: rfw, ready_made: data/rfw/test/txts}
probes: {attributes: false}
controls: {face_only: false}
scoring: {group_by: [group]}
