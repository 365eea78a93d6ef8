"""The operators of ai.onnx.ml: preprocessing, linear models, support vector machines and trees."""

from functools import partial

from onnxlens.core.operators.record import ML, Family, Trait

declare = partial(Family(__name__, "custom"), domain=ML)

declare("CategoryMapper LabelEncoder OneHotEncoder Binarizer Imputer FeatureVectorizer DictVectorizer ZipMap")
declare("ArrayFeatureExtractor", Trait.MOVES)
declare("CastMap", category="shape", choices={"cast_to": "TO_FLOAT TO_STRING TO_INT64", "map_form": "DENSE SPARSE"})
declare("Scaler", category="normalization")
declare("Normalizer", category="normalization", choices={"norm": "MAX L1 L2"})
declare("LinearClassifier LinearRegressor", Trait.COEFFICIENTS, category="layer")
declare("SVMClassifier SVMRegressor", category="layer")
declare("TreeEnsemble TreeEnsembleClassifier TreeEnsembleRegressor", Trait.TREES, category="layer")
