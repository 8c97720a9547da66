# LFW's standard 6,000 pairs, to compare with published results. docs/data.md says what to download.
study: lfw
dataset:
  kind: folders
  root: data/lfw
pairs:
  ready_made: data/lfw-pairs.txt
