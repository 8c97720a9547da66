# The paper's four setups at its own mean cosines, to compare with its published tables. On CelebA-HQ
# most such hard pairs are label errors, so the scorecard withholds its conclusions: see docs/pairs.md.
study: replication
pairs:
  strategy: published
  balance: false
  ordinary: 0
