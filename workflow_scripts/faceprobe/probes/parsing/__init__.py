"""From an answer's text to what each of its clauses says. `probes.readings` weighs them."""
