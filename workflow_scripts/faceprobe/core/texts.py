"""Text from elsewhere, made fit to store."""


def whole_characters(text: str) -> str:
    """JSON can spell half of an emoji, which no file can hold. It becomes U+FFFD."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
