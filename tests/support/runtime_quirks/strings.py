"""Text."""

from itertools import pairwise

from support.runtime_quirks import quirk


@quirk("StringNormalizer", "runtime runs it")
def flag_that_is_neither_0_nor_1(case):
    """It takes any other number for 1."""
    return case.attribute("is_case_sensitive", 0) not in (0, 1)


@quirk("TfIdfVectorizer", "runtime runs it")
def indexes_for_other_ngrams(case):
    """The indexes must be parallel to the pool. It takes any number that is enough for the n-grams that it meets."""
    pool = case.attribute("pool_strings") or case.attribute("pool_int64s")
    spans = enumerate(pairwise([*case.attribute("ngram_counts"), len(pool)]), 1)
    return sum((stop - start) // length for length, (start, stop) in spans) != len(case.attribute("ngram_indexes"))
