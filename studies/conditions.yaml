# A reviewer's first questions. docs/conditions.md says what each one shows.
study: conditions
pairs:
  per_setup: 25
controls:
  transplant: true  # does a verdict follow the features that the model reports?
conditions:
  # Is it the prompt? Molmo's template takes a single turn.
  reworded: {identity: "Is this one person?", instruction: Reply with yes or no.}
  expert: {system: You are a forensic facial examiner., skip: [Molmo-7B-O]}
  reasoned:
    reason_first: Compare the faces feature by feature.
    attributes: true  # for the gap. They are the plain requests, and so cost nothing
    skip: [Molmo-7B-O]
  # shown: {examples: examples.csv}  # your own pairs, of people who are not in the study

  # Is it the face, or the hair and the background?
  tight: {image: {crop: face}}
  no_face: {image: {hide: [face]}}

  # Which part? These and the rest ask the identity question alone.
  no_eyes: {image: {hide: [eyes, brows]}, attributes: false}
  no_nose: {image: {hide: [nose]}, attributes: false}
  no_mouth: {image: {hide: [mouth]}, attributes: false}

  # Does it see as people do?
  upside_down: {image: {rotate: 180}, attributes: false}
  grey: {image: {greyscale: true}, attributes: false}
  blurred: {image: {blur: [1, 2, 4]}, attributes: false}
  small: {image: {resize: 32}, attributes: false}
