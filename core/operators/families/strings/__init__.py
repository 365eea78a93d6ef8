"""Text, and images in their file formats."""

from onnxlens.core.operators.record import MICROSOFT, Family, Trait

declare = Family(__name__, "math")

declare("StringConcat", Trait.ELEMENTWISE, Trait.BROADCASTS)
declare("StringSplit RegexFullMatch")
declare("Tokenizer", domain=MICROSOFT)
declare("StringNormalizer", category="normalization", choices={"case_change_action": "NONE LOWER UPPER"})
declare("TfIdfVectorizer", choices={"mode": "TF IDF TFIDF"})
declare("ImageDecoder", choices={"pixel_format": "RGB BGR Grayscale"})
