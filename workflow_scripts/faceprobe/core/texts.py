"""Text from elsewhere, made fit to store."""


def whole_characters(text: str) -> str:
    """Replaces each half of an emoji by U+FFFD. JSON can spell such a half, but UTF-8 cannot."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
