# What stands in small type beside a term, wherever it heads a row or a column, and in the explorer.

SameDiff: one person, unlike
SameSim: one person, alike
DiffSim: two people, alike
DiffDiff: two people, unlike
OrdinarySame: one person, at random
OrdinaryDifferent: two people, at random
Ordinary: drawn at random

H: hits, or "same" said of one person
FA: false alarms, or "same" said of two
d′: sensitivity
c: criterion, or lean
AUC: how well the odds separate; chance is 0.5
Equal error rate: where misses equal false alarms
p: the chance of as much by luck
p, Holm: corrected for all such tests
Mean cosine: how alike the embedder finds them
Unflagged: checked, and not suspected

Swapped: the images in the other order
Inverted: asked whether they differ
Paraphrased: asked in other words
With its own comparison: of attributes, in the prompt

copy: &copy one photograph twice
misfit: &misfit an image unlike its person's others
split_identity: &split perhaps one person under two names
merged_identity: &merged perhaps two people under one name
few_images: &few too few images to check the label
several_faces: &several more than one face in an image
Flagged copy: *copy
Flagged misfit: *misfit
Flagged split identity: *split
Flagged merged identity: *merged
Flagged few images: *few
Flagged several faces: *several

withheld: its pairs were chosen by their cosine
