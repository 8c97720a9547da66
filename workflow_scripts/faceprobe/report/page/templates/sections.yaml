# The report after its scorecard, in order. A section opens with its finding, from text/findings.py,
# and says what was `done`. Then come the tables and the figures that name it. A section without any
# is absent, and all but the `main` ones show only their finding until they are opened.

- id: inside
  heading: Where is identity lost?
  nav: Inside
  main: true
  done: We tried to tell one person from two by a model's own features, at each of its layers.
- id: paper
  heading: The paper's tables
  nav: Tables
  main: true
  done: >-
    The verdict is a model's answer to whether a pair shows the same person. Agreement compares its
    answers about each face alone, and a verdict is coherent if it fits that agreement.
- id: benchmark
  heading: How does it do by the benchmark's measures?
  nav: Benchmark
  main: true
  done: The verdicts were scored as the benchmark's own protocol does, fold by fold.
- id: blind
  heading: Biased, or blind?
  nav: Evidence
  main: true
  done: >-
    A model can give nearly the same verdict to every pair and still tell people apart by its odds, so
    sight and bias were measured separately.
- id: coherent
  heading: Do the attribute answers hold more than the verdicts?
  main: true
  done: >-
    Each face was described by yes-or-no questions, and the share of answers that two faces have in
    common was held against the truth and against the verdict on them.
- id: hard
  heading: Which pairs are hard?
  done: The verdicts were split by setup, and by how alike the embedder finds the two faces.
- id: confident
  heading: Is a stated confidence to be believed?
  done: The confidence that came with each verdict was compared with how often such verdicts were right.
- id: pooled
  heading: How do observers and seeds vary?
  done: Each observer of a panel, and each seed of a sampled model, was also scored alone.
- id: training
  heading: What does training change?
  done: Each checkpoint of a series was asked the same pairs.
- id: attributes
  heading: Which attributes tell people apart?
  done: Agreement was taken for each question alone, and for the questions about each region of the face.
- id: controls
  heading: Do the verdicts survive the controls?
  done: The models were asked again in ways that show a response bias, which each table names.
- id: conditions
  heading: What does each condition change?
  done: >-
    The same pairs were asked again with another prompt or with edited images, and compared with the
    plain answers.
- id: transplants
  heading: Does a verdict follow a transplanted feature?
  done: >-
    In pairs of one person, one face was given a stranger's eyes, nose or mouth. As a sham, it was
    given that part from another photograph of the same person.
- id: familiar
  heading: Does it compare faces, or recognise them?
  done: Each model was asked whether it knows each face, and its pairs were split by its answers.
- id: groups
  heading: Do groups of people differ?
  done: The pairs were split by the labels of their images, and groups were compared within each setup.
- id: stimuli
  heading: What are the pairs like?
  done: An audit flags a pair whose label may be wrong, or that may show one photograph twice.
- id: own
  heading: What do the further metrics show?
  done: Each of this study's own metrics is the mean of what its function gives the pairs.
