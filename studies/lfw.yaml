# LFW's 6,000 pairs. From its authors, unpack lfw.tgz into data/, and save pairs.txt as
# data/lfw-pairs.txt. docs/benchmarks.md covers its other copies.
study: lfw
dataset: {kind: folders, root: data/lfw}
pairs: {format: lfw, ready_made: data/lfw-pairs.txt}
probes: {attributes: false}
controls: {face_only: false}
