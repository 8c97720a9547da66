# The recommended study: the paper's, on pairs that the audit does not flag, with the same mix of
# gender, age and skin tone in every setup.
study: verified
pairs:
  strategy: verified
  balance: [male, young, pale_skin]
