# CFP's 7,000 pairs of a frontal face and a profile. Unpack its authors' cfp-dataset.zip into data/.
# For the pairs of two frontal faces, the format is cfp-ff. See docs/benchmarks.md.
study: cfp-fp
dataset: {kind: pairs, root: data/cfp-dataset}
pairs: {format: cfp-fp, ready_made: data/cfp-dataset/Protocol}
probes: {attributes: false}
controls: {face_only: false}
