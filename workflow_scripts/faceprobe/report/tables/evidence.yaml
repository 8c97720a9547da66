# The tables of metrics. A table's columns are the metrics that name it, over its `setup`. `first`
# lists those that lead, and any from other tables. `by_setup` gives its one metric a column for each
# setup. One of `notes` is shown only with its metric. page/sections.yaml places the tables.

accuracy_intervals:
  title: Identity judgment accuracy (%)
  by_setup: true
  note: The share of right verdicts. A pair with no verdict is not right.
agreement_intervals:
  title: Cross-image attribute agreement (%)
  by_setup: true
  note: >-
    The share of questions that are answered alike for both faces. A model that gives every face the
    same answers has 100%.
coherence_intervals:
  title: Identity-attribute coherence (%)
  by_setup: true
  note: >-
    The share of verdicts that fit the agreement: "same" where it is high, and "different" where it
    is low. Almost any verdicts score high.
bias_intervals:
  title: Bias analysis
  note: d′ is 0 for a model that cannot tell. c is below 0 for a bias to "same".
ordinary:
  title: On the ordinary pairs
  setup: Ordinary
  first: [accuracy, hit_rate, false_alarm_rate, d_prime, criterion, auc, reliability]
  note: These were drawn at random, and not by their cosine.
  notes:
    reliability: &reliability >-
      Reliability is how far the attribute answers agree between two photographs of one person, beyond
      chance. It is 0 for noise, and 1 at best.
detection:
  title: Biased or blind
  first: [auc, equal_error_rate, accuracy]
  note: These rank pairs by the odds of yes. A biased model that sees has an AUC above 0.5.
contrasts:
  title: The hard and the easy contrast
  notes:
    d_prime_hard: Hard is unlike photographs of one person against like ones of two.
    d_prime_easy: Easy is like photographs of one person against unlike ones of two.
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
  note: These show association only.
  notes:
    gap: A gap above 0 means that the attributes tell people apart better than the verdict does.
    coupling: Coupling is 0.5 where verdict and agreement are unrelated within setups.
    reliability: *reliability
further:
  title: Further metrics
  note: metrics.csv has them for each setup too.

custom:
  title: This study's own metrics
  note: Each is the mean of what its function gives the pairs. metrics.csv has them for each setup too.

controls:
  title: Verdicts that stay the same under each control
  note: A model that always gives one answer keeps its verdicts too.
  notes:
    inverted_consistency: But it fails the inverted question, which asks whether they differ.
attribute_controls:
  title: Attribute answers that stay the same under each control
  note: A model that always gives one answer keeps them too.
response_bias:
  title: Answers that do not come from the faces
  notes:
    yes_bias: A bias runs from -1 to 1. One to yes says yes to both "same?" and "different?".
    itself_same_rate: Itself is one image shown twice.
    blank_agreement: As on a blank image is the share of attribute answers that a grey image gets too.
intervention:
  title: Change in the log-odds of "same" as the agreement shown goes from 0 to 1
  first: [slope, slope_irrelevant, slope_beyond_irrelevant]
  note: A slope need not change any verdict, as the scorecard's "obeys" must.
  notes:
    slope_irrelevant: A slope that irrelevant facts match is mere compliance with the prompt.
