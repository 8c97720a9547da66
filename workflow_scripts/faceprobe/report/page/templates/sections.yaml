# The report after its scorecard, in order. Of a section, the tables in `open` come first, then the
# figures with their captions, and the other `tables` are folded away. One with none of these is absent.

- id: inside
  heading: Where is identity lost?
  nav: Inside
  open: [diagnosis]
  figures:
    depth: >-
      How well one person can be told from two at each layer of a model, as an AUC. It is read by the
      cosine of the images' features, and by a trained readout at the answer's position. The last point
      is the model's own verdict, with its interval.
- id: paper
  heading: The paper's tables
  nav: Tables
  open: [accuracy_intervals, agreement_intervals, coherence_intervals, bias_intervals]
- id: benchmark
  heading: How does it do by the benchmark's measures?
  nav: Benchmark
  open: [folds, thresholds]
  figures:
    det: Misses against false accepts as the threshold moves. Lower is better, and the others are grey.
- id: hard
  heading: Which pairs are hard?
  nav: Evidence
  figures:
    accuracy: >-
      Accuracy (%) in each setup, with 95% intervals. A setup's name says first whether its pairs are
      of the same person, and then whether they look similar or different.
    psychometric: >-
      The share of "same" in each tenth of the pairs, by how alike the embedder finds them, with a
      fitted curve.
  tables: [ordinary, contrasts, psychometric, comparisons]
- id: blind
  heading: Biased, or blind?
  figures:
    bias: >-
      d′ is how well the verdicts tell one person from two, and c is how far they lean, with 95%
      intervals. They are of the ordinary pairs, where the study has them.
    roc: >-
      "Same" said of one person (hits) against "same" said of two (false alarms), as the threshold on
      the odds moves. A blind model follows the diagonal, whatever its bias. The others are grey. It is
      drawn on the scorecard's pairs.
  tables: [detection]
- id: confident
  heading: Is a stated confidence to be believed?
  open: [calibration]
  figures:
    calibration: >-
      How often a verdict is right, by the confidence that came with it, on the scorecard's pairs and
      with 95% intervals. A well-calibrated responder follows the diagonal.
- id: pooled
  heading: How do observers and seeds vary?
  open: [spread, error_consistency]
- id: training
  heading: What does training change?
  figures:
    series: Each series over its steps, with 95% intervals. It is of the ordinary pairs, where the study has them.
  tables: [series]
- id: coherent
  heading: Do the verdicts go with the attributes?
  figures:
    agreement: >-
      The share of questions answered alike for both faces, by verdict. Area counts pairs. Hollow
      circles are incoherent, with a verdict that does not fit that share.
  tables: [chance, gap, kappa]
- id: attributes
  heading: Which attributes tell people apart?
  figures:
    questions: >-
      How often each question gets a yes, and how well it tells people apart, as an AUC. Chance is 0.5.
      Both are of the scorecard's pairs.
  tables: [regions, questions]
- id: controls
  heading: Do the verdicts survive the controls?
  figures:
    controls: The verdicts (%) that stay the same when it is asked another way, with 95% intervals.
  tables: [controls, attribute_controls, response_bias, intervention]
- id: conditions
  heading: What does each condition change?
  figures:
    conditions: >-
      The change from the plain answers, with 95% intervals. The AUC is how well the odds tell one
      person from two.
    sweeps: Each sweep, with 95% intervals. Chance is 0.5.
  tables: [conditions, condition_attributes]
- id: transplants
  heading: Does a verdict follow a transplanted feature?
  figures:
    transplants: >-
      What a stranger's eyes, nose or mouth does beyond a graft from the same person, with 95%
      intervals. A shift below 0 is toward "different". The link is how far it goes with the answers
      that change.
  tables: [transplants]
- id: familiar
  heading: Does it compare faces, or recognise them?
  open: [familiar]
- id: groups
  heading: Do groups of people differ?
  figures:
    groups: Accuracy (%) in each group, with 95% intervals.
  tables: [groups, group_differences, folds_by_group]
- id: stimuli
  heading: What are the pairs like?
  figures:
    cosines: >-
      Each setup's cosines, under those of random pairs from the whole dataset. The cosine is how alike
      the embedder finds two faces.
  tables: [pairs, accuracy_unflagged, baseline]
- id: more-tables
  heading: More tables
  last: true
