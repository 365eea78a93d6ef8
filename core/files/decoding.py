"""The text in a user's file."""

_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]  # Any bytes are valid in the last.


def decode(data: bytes) -> str:
    """The text without its BOM, in the first of the encodings in which it is valid."""
    from charset_normalizer import from_bytes

    # The library's own ranking is not used: it takes short UTF-8, such as a list of tokens, for other encodings.
    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=float("inf"), preemptive_behaviour=False)
    return str(min(matches, key=lambda match: min(map(_ENCODINGS.index, match.could_be_from_charset))))
