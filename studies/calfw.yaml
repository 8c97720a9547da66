# Cross-Age LFW's 6,000 pairs. Unpack its authors' calfw.zip into data/.
# See docs/benchmarks.md.
study: calfw
dataset: {kind: pairs, root: data/calfw/aligned images}
pairs: {format: calfw, ready_made: data/calfw/pairs_CALFW.txt}
probes: {attributes: false}
controls: {face_only: false}
