# The report after its scorecard, in order. A section opens with its finding, from text/findings.py,
# and says what was `done`. Then come the tables in `open`, the figures with their captions, and the
# other `tables`, each folded. A section with none of these is absent, and all but the `main` ones
# show only their finding until they are opened.

- id: inside
  heading: Where is identity lost?
  nav: Inside
  main: true
  done: We tried to tell one person from two by a model's own features, at each of its layers.
  open: [diagnosis]
  figures:
    depth: >-
      How well one person can be told from two at each layer of a model, as an AUC. It is read by the
      cosine of the images' features, and by a trained readout at the answer's position. The last point
      is the model's own verdict, with its interval.
- id: paper
  heading: The paper's tables
  nav: Tables
  main: true
  done: >-
    The verdict is a model's answer to whether a pair shows the same person. Agreement compares its
    answers about each face alone, and a verdict is coherent if it fits that agreement.
  open: [accuracy_intervals, agreement_intervals, coherence_intervals, bias_intervals]
- id: benchmark
  heading: How does it do by the benchmark's measures?
  nav: Benchmark
  main: true
  done: The verdicts were scored as the benchmark's own protocol does, fold by fold.
  open: [folds, thresholds]
  figures:
    det: Misses against false accepts as the threshold moves. Lower is better.
- id: blind
  heading: Biased, or blind?
  nav: Evidence
  main: true
  done: >-
    A model can give nearly the same verdict to every pair and still tell people apart by its odds, so
    sight and bias were measured separately.
  figures:
    bias: >-
      d′ is how well the verdicts tell one person from two, and c is how far they lean, with 95%
      intervals.
    roc: >-
      "Same" said of one person (H) against "same" said of two (FA), as the threshold on the odds
      moves. A blind model follows the diagonal, whatever its bias. Any grey curves are the other models.
  tables: [ordinary, detection, comparisons]
- id: coherent
  heading: Do the attribute answers hold more than the verdicts?
  main: true
  done: >-
    Each face was described by yes-or-no questions, and the share of answers that two faces have in
    common was held against the truth and against the verdict on them.
  figures:
    agreement: >-
      The share of questions answered alike for both faces, by verdict. Area counts pairs. Hollow
      circles are incoherent, with a verdict that does not fit that share.
  tables: [chance, gap, kappa]
- id: hard
  heading: Which pairs are hard?
  done: The verdicts were split by setup, and by how alike the embedder finds the two faces.
  figures:
    accuracy: Accuracy (%) in each setup, with 95% intervals.
    psychometric: >-
      The share of "same" in each tenth of the pairs, by how alike the embedder finds them, with a
      curve where one could be fitted.
  tables: [contrasts, psychometric]
- id: confident
  heading: Is a stated confidence to be believed?
  done: The confidence that came with each verdict was compared with how often such verdicts were right.
  open: [calibration]
  figures:
    calibration: >-
      How often a verdict is right, by the confidence that came with it, with 95% intervals. A
      well-calibrated responder follows the diagonal.
- id: pooled
  heading: How do observers and seeds vary?
  done: Each observer of a panel, and each seed of a sampled model, was also scored alone.
  open: [spread, error_consistency]
- id: training
  heading: What does training change?
  done: Each checkpoint of a series was asked the same pairs.
  figures:
    series: Each series over its steps, with 95% intervals.
  tables: [series]
- id: attributes
  heading: Which attributes tell people apart?
  done: Agreement was taken for each question alone, and for the questions about each region of the face.
  figures:
    questions: How often each question gets a yes, and how well it tells people apart. An AUC of 0.5 is chance.
  tables: [regions, questions]
- id: controls
  heading: Do the verdicts survive the controls?
  done: The models were asked again in ways that show a response bias, which each table names.
  figures:
    controls: The verdicts (%) that stay the same when it is asked another way, with 95% intervals.
  tables: [controls, attribute_controls, response_bias, intervention]
- id: conditions
  heading: What does each condition change?
  done: >-
    The same pairs were asked again with another prompt or with edited images, and compared with the
    plain answers.
  figures:
    conditions: >-
      The change from the plain answers, with 95% intervals. The AUC is how well the odds tell one
      person from two.
    sweeps: Each edit at each of its strengths, with 95% intervals. The grey line is chance.
  tables: [conditions, condition_attributes]
- id: transplants
  heading: Does a verdict follow a transplanted feature?
  done: >-
    In pairs of one person, one face was given a stranger's eyes, nose or mouth. As a sham, it was
    given that part from another photograph of the same person.
  figures:
    transplants: >-
      What a stranger's part does beyond the sham, with 95% intervals. A shift below 0 is toward
      "different".
  tables: [transplants]
- id: familiar
  heading: Does it compare faces, or recognise them?
  done: Each model was asked whether it knows each face, and its pairs were split by its answers.
  open: [familiar]
- id: groups
  heading: Do groups of people differ?
  done: The pairs were split by the labels of their images, and groups were compared within each setup.
  figures:
    groups: The share of "same" verdicts on one person (H) and on two (FA), with 95% intervals.
  tables: [groups, group_differences, folds_by_group]
- id: stimuli
  heading: What are the pairs like?
  done: An audit flags a pair whose label may be wrong, or that may show one photograph twice.
  figures:
    cosines: >-
      Each setup's cosines, under those of random pairs from the whole dataset. The cosine is how alike
      the embedder finds two faces.
  tables: [pairs, accuracy_unflagged, baseline]
- id: more-tables
  heading: More tables
  done: Each answer's text was read as a yes, a no, a refusal or unclear.
  last: true
