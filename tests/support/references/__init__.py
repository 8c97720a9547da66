"""For each of the paper's models, an implementation that shares no code with faceprobe's engine.

Each module has a class `Reference`, which takes a checkpoint's folder. Its `encode` tokenises a
text. Its `logits` takes image files, a question and the answer's tokens so far, and returns the
next token's logits and the number of tokens before it.
"""
