# BFW's eight groups, in about 920,000 pairs. Ask its authors for the faces and the table, and put them
# into data/bfw. Read what so many pairs cost first, in docs/benchmarks.md.
study: bfw
dataset: {kind: pairs, root: data/bfw/faces}
pairs: {format: bfw, ready_made: data/bfw/bfw-v0.1.5-datatable.csv}
probes: {attributes: false}
controls: {face_only: false}
scoring: {group_by: [group, ethnicity, gender]}
