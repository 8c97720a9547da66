# The recommended study: the paper's, on pairs that the audit does not flag, with the same mix of
# gender, age and skin tone in every setup, with ordinary pairs, and the controls on the prompt.
study: verified
pairs:
  strategy: verified
  balance: [male, young, pale_skin]
  ordinary: 300  # of each kind, for the scorecard, or as many as there are
controls:  # docs/metrics.md says what each one shows
  swapped: true
  inverted: true
  paraphrase: true
  itself: true
  blank: true
  intervention: true
