# The default study, with every control. docs/controls.md says what each one shows.
study: verified
controls:
  swapped: true
  inverted: true
  paraphrase: true
  itself: true
  blank: true
  intervention: true
  transplant: true
  familiar: true
  inside: true
