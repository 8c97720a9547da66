"""What is needed only to open the data of an earlier release. Nothing stored is rewritten.

The second release added the stores of vectors and edits, and `made_from/`.
"""
