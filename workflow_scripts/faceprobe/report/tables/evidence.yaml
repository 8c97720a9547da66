# The tables of metrics. A table's columns are the metrics that name it, over its `setup`. `first`
# lists those that lead, and any from other tables. `by_setup` gives its one metric a column for each
# setup. One of `notes` is shown only with its metric. page/sections.yaml places the tables.
# A note must be true whatever the numbers are, so it says what a column is and not what it shows.

accuracy_intervals:
  title: Identity judgment accuracy (%)
  number: 1
  by_setup: true
  note: The share of right verdicts. A pair with no verdict is not right.
agreement_intervals:
  title: Cross-image attribute agreement (%)
  number: 2
  by_setup: true
  note: >-
    The share of questions that are answered alike for both faces. A model that gives every face the
    same answers has 100%.
coherence_intervals:
  title: Identity-attribute coherence (%)
  number: 3
  by_setup: true
  note: Where both verdicts are coherent, a guess counts too, so compare it with shuffled verdicts.
bias_intervals:
  title: Bias analysis
  number: 4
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
  note: The plain AUC is of the verdict's odds. These measures show association only.
  notes:
    gap: A gap above 0 means that the attributes tell people apart better than the verdict does.
    reliability: *reliability
further:
  title: Further metrics
  note: metrics.csv has them for each setup too.

custom:
  title: This study's own metrics
  note: Each is the mean of what its function gives the pairs. metrics.csv has them for each setup too.

controls:
  title: Verdicts that stay the same under each control
  note: A model whose verdict never changes would score 100%, so a high share is no proof of sight.
  notes:
    inverted_consistency: Inverted asks whether the two differ, so a verdict stays where a yes turns into a no.
attribute_controls:
  title: Attribute answers that stay the same under each control
  note: A model whose answers never change would score 100%.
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
