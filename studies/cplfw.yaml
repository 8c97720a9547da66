# Cross-Pose LFW's 6,000 pairs. Unpack its authors' cplfw.zip into data/.
# See docs/benchmarks.md.
study: cplfw
dataset: {kind: pairs, root: data/cplfw/aligned images}
pairs: {format: cplfw, ready_made: data/cplfw/pairs_CPLFW.txt}
probes: {attributes: false}
controls: {face_only: false}
