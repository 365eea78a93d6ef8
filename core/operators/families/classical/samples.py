"""What the inputs of these operators need in order to run."""

from onnxlens.core.operators.input_use import InputUse, Need, known_values, needs
from onnxlens.core.operators.record import ML


def _label_count(use: InputUse) -> int:
    return len(use.attribute("classlabels_int64s") or use.attribute("classlabels_strings", ()))


needs(Need.VOCABULARY, "LabelEncoder CategoryMapper OneHotEncoder DictVectorizer", 0, answer=known_values, domain=ML)
needs(Need.INDEX_BOUND, "ArrayFeatureExtractor", 1, answer=1, domain=ML)
needs(Need.FEATURES, "ZipMap", 0, answer=_label_count, domain=ML)
