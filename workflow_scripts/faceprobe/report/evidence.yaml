# The tables beside the paper's. A table's columns are the metrics that name it, over its `setup`.
# `first` lists those that lead, and any from other tables. `by_setup` gives its one metric a column
# for each setup. A table of no `section` stands in the appendix.

accuracy_intervals:
  title: Identity judgment accuracy (%)
  section: paper
  by_setup: true
  note: A pair with no verdict is not right.
agreement_intervals:
  title: Cross-image attribute agreement (%)
  section: paper
  by_setup: true
  note: A model that gives every face the same answers has 100%, so read it with kappa.
coherence_intervals:
  title: Identity-attribute coherence (%)
  section: paper
  by_setup: true
  note: Almost any verdicts score high, so read it against chance.
bias_intervals:
  title: Bias analysis
  section: paper
  note: d′ is 0 for a model that cannot tell. c is below 0 for a bias to "same".
ordinary:
  title: On the ordinary pairs
  section: beyond
  setup: Ordinary
  first: [accuracy, hit_rate, false_alarm_rate, d_prime, criterion, auc]
  note: These were drawn at random, and not by their cosine.
detection:
  title: Biased or blind
  first: [auc, equal_error_rate, accuracy]
  note: These rank pairs by the odds of yes. A biased model that sees has an AUC above 0.5.
contrasts:
  title: The hard and the easy contrast
  note: Hard is SameDiff against DiffSim. Easy is SameSim against DiffDiff.
kappa:
  title: Attribute agreement beyond chance (kappa)
  by_setup: true
  note: It is 0 where the answers for the two faces are unrelated, whatever their base rates.
    Reading gender alone can score high, so it ranks no models.
chance:
  title: Coherence against chance
  first: [coherence, coherence_null, coherence_p_value]
  note: Shuffled deals the same verdicts out at random within each setup. p tests for more than that.
gap:
  title: The gap between attributes and verdicts
  first: [auc_agreement, auc_weighted_attributes, auc]
  labels: {auc: AUC of verdict}
  note: >-
    A gap above 0 means that the attributes tell people apart better than the verdict does. Coupling
    is 0.5 where verdict and agreement are unrelated within setups. Both show association only.
further:
  title: Further metrics
  note: metrics.csv has them for each setup too.

controls:
  title: Verdicts that stay the same under each control
  section: controls
  note: A constant answer passes all of these but the inverted question.
attribute_controls:
  title: Attribute answers that stay the same under each control
  section: controls
  note: A constant answer passes all of these.

response_bias:
  title: Answers that do not come from the faces
  section: controls
  note: >-
    A bias runs from -1 to 1. One to yes says yes to both "same?" and "different?". The last column
    is the share of attribute answers that a blank image also gets.
intervention:
  title: Change in the log-odds of "same" as the agreement shown goes from 0 to 1
  section: controls
  first: [slope, slope_irrelevant, slope_beyond_irrelevant]
  note: >-
    A slope that irrelevant facts match is mere compliance with the prompt. A slope need not
    change any verdict, as the scorecard's "obeys" must.
