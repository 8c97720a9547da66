# The tables beside the paper's. A column is `header: metric`, over all pairs. A header that ends
# in (%) shows a percentage. `by_setup` gives one metric a column for each setup.

accuracy_intervals:
  title: Identity judgment accuracy (%)
  by_setup: accuracy
  note: A pair with no verdict is not right.
agreement_intervals:
  title: Cross-image attribute agreement (%)
  by_setup: agreement
  note: A model that gives every face the same answers has 100%, so read it with kappa.
coherence_intervals:
  title: Identity-attribute coherence (%)
  by_setup: coherence
  note: Almost any verdicts score high, so read it against chance.
bias_intervals:
  title: Bias analysis
  columns: {H: hit_rate, FA: false_alarm_rate, d′: d_prime, c: criterion}
  note: d′ is 0 for a model that cannot tell. c is below 0 for a bias to "same".
detection:
  title: Biased or blind
  columns:
    AUC: auc
    Equal error rate (%): equal_error_rate
    Accuracy (%): accuracy
    At a fitted threshold (%): accuracy_at_fitted_threshold
  note: These rank pairs by the odds of yes. A biased model that sees has an AUC above 0.5.
contrasts:
  title: The hard and the easy contrast
  columns: {Hard d′: d_prime_hard, Hard AUC: auc_hard, Easy d′: d_prime_easy, Easy AUC: auc_easy}
  note: Hard is SameDiff against DiffSim. Easy is SameSim against DiffDiff.
kappa:
  title: Attribute agreement beyond chance (kappa)
  by_setup: kappa
  note: It is 0 where the answers for the two faces are unrelated, whatever their base rates.
chance:
  title: Coherence against chance
  columns:
    Coherence (%): coherence
    Shuffled (%): coherence_null
    p: coherence_p_value
    Always same (%): coherence_always_same
    Always different (%): coherence_always_different
    Calibrated (%): coherence_calibrated
  note: Shuffled deals the same verdicts out at random within each setup. p tests for more than that.
gap:
  title: The gap between attributes and verdicts
  columns:
    AUC of agreement: auc_agreement
    Weighted: auc_weighted_attributes
    AUC of verdict: auc
    Gap: gap
    Coupling: coupling
  note: >-
    A gap above 0 means that the attributes tell people apart better than the verdict does. Coupling
    is 0.5 where verdict and agreement are unrelated within setups. Both show association only.
controls:
  title: Verdicts that stay the same under each control
  columns:
    Swapped (%): swapped_consistency
    Inverted (%): inverted_consistency
    Paraphrased (%): paraphrase_consistency
    With its own comparison (%): own_comparison_consistency
  note: A constant answer passes all of these but the inverted question.
response_bias:
  title: Answers that do not come from the faces
  columns:
    Bias to yes: yes_bias
    Bias to same: same_bias
    Itself called same (%): itself_same_rate
    As on a blank image (%): blank_agreement
  note: >-
    A bias runs from -1 to 1. One to yes says yes to both "same?" and "different?". The last column
    is the share of attribute answers that a blank image also gets.
intervention:
  title: Change in the log-odds of "same" as the agreement shown goes from 0 to 1
  columns:
    Attributes: slope
    Irrelevant facts: slope_irrelevant
    Difference: slope_beyond_irrelevant
    Without images: slope_no_images
  note: A slope that irrelevant facts match is mere compliance with the prompt.
