"""The operators of ai.onnx.ml, against ONNX Runtime."""

import numpy as np

from support.differential import differential, i64, node

ML = "ai.onnx.ml"


def numbers(d, count):
    return d.floats(count).tolist()


def transform(d):
    return d.pick(None, "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO")


def labels(d, count, ints):
    return d.pick({ints: list(range(count))}, {"classlabels_strings": list("abcde"[:count])})


@differential("Binarizer", ML)
def test_binarizer(d):
    return node(d.floats(*d.shape()), threshold=d.number())


@differential("Scaler", ML)
def test_scaler(d):
    count = d.pick(1, 4)
    return node(d.array([3, 4], d.numeric()), offset=numbers(d, count), scale=numbers(d, count))


@differential("Normalizer", ML)
def test_normalizer(d):
    return node(d.array(d.shape(1, 2), d.numeric()), norm=d.pick("MAX", "L1", "L2"))


@differential("Imputer", ML)
def test_imputer(d):
    mark = d.pick(np.nan, 1.0)
    x = np.where(d.array([3, 4], bool), np.float32(mark), d.floats(3, 4))
    return node(x, imputed_value_floats=numbers(d, d.pick(1, 4)), replaced_value_float=mark)


@differential("ArrayFeatureExtractor", ML)
def test_feature_extractor(d):
    return node(d.floats(*d.shape(0, 2), 5), i64(d.ints(0, 4, d.int(1, 3))))


@differential("FeatureVectorizer", ML)
def test_feature_vectorizer(d):
    return node(d.floats(2, 3), d.floats(2, 2), inputdimensions=d.ints(1, 4, 2))


@differential("OneHotEncoder", ML)
def test_one_hot_encoder(d):
    dtype, categories = d.pick(("i8", {"cats_int64s": [3, -1, 5, 0, 1]}), (object, {"cats_strings": ["b", "çé", "1"]}))
    return node(d.array(d.shape(1, 2), dtype), **categories)


@differential("CategoryMapper", ML)
def test_category_mapper(d):
    x = d.array(d.shape(), d.pick("i8", object))
    return node(x, cats_strings=["b", "çé"], cats_int64s=[3, -1], default_int64=9, default_string="?")


@differential("LabelEncoder", ML)
def test_label_encoder(d):
    x = d.array(d.shape(), d.pick("i8", object))
    if d.opset < 2:
        return node(x, classes_strings=["b", "çé"], default_int64=9, default_string="?")
    keys = {"keys_strings": ["b", "çé"]} if x.dtype == object else {"keys_int64s": [3, -1]}
    values = d.pick({"values_floats": [0.5, 2.0]}, {"values_int64s": [7, 8]}, {"values_strings": ["x", "y"]})
    return node(x, **keys, **values)


@differential("ZipMap", ML)
def test_zip_map(d):
    return node(d.floats(2, 3), **labels(d, 3, "classlabels_int64s"))


@differential("LinearRegressor", ML)
def test_linear_regressor(d):
    targets = d.int(1, 3)
    options = {"coefficients": numbers(d, 4 * targets), "intercepts": d.maybe(numbers(d, targets))}
    return node(d.floats(5, 4), targets=targets, post_transform=transform(d) if targets > 1 else None, **options)


@differential("LinearClassifier", ML)
def test_linear_classifier(d):
    classes = d.int(2, 4)
    rows = d.pick(1, 2) if classes == 2 else classes
    options = {"coefficients": numbers(d, 4 * rows), "intercepts": numbers(d, rows), "outputs": 2}
    post = transform(d) if rows > 1 else None
    return node(d.floats(5, 4), post_transform=post, **labels(d, classes, "classlabels_ints"), **options)


def similarity(d):
    return {"kernel_type": d.pick("LINEAR", "POLY", "RBF", "SIGMOID"), "kernel_params": [0.2, 0.5, 2.0]}


@differential("SVMRegressor", ML)
def test_support_vector_regressor(d):
    options = {"support_vectors": numbers(d, 12), "coefficients": numbers(d, 3), "rho": numbers(d, 1)}
    return node(d.floats(5, 4), n_supports=3, one_class=d.flag(), **similarity(d), **options)


@differential("SVMClassifier", ML)
def test_support_vector_classifier(d):
    sizes = d.ints(1, 3, d.int(2, 4))
    pairs = len(sizes) * (len(sizes) - 1) // 2
    options = {"support_vectors": numbers(d, 4 * sum(sizes)), "coefficients": numbers(d, sum(sizes) * (len(sizes) - 1))}
    options |= d.pick({}, {"prob_a": numbers(d, pairs), "prob_b": numbers(d, pairs)})
    options |= similarity(d) | labels(d, len(sizes), "classlabels_ints")
    return node(d.floats(5, 4), vectors_per_class=sizes, rho=numbers(d, pairs), outputs=2, **options)


def forest(d, prefix, targets, weights):
    """Three full trees of seven nodes."""
    modes = [d.pick("BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT") if i % 7 < 3 else "LEAF" for i in range(21)]
    votes = [(tree, leaf, target) for tree in range(3) for leaf in range(3, 7) for target in range(targets)]
    attributes = {
        "nodes_treeids": [i // 7 for i in range(21)],
        "nodes_nodeids": list(range(7)) * 3,
        "nodes_featureids": d.ints(0, 3, 21),
        "nodes_modes": modes,
        "nodes_values": np.round(d.floats(21)).tolist(),
        "nodes_truenodeids": [1, 3, 5, 0, 0, 0, 0] * 3,
        "nodes_falsenodeids": [2, 4, 6, 0, 0, 0, 0] * 3,
        "nodes_missing_value_tracks_true": d.maybe(d.ints(0, 1, 21)),
        f"{prefix}_weights": weights(len(votes)).tolist(),
    }
    for name, column in zip(("treeids", "nodeids", "ids"), zip(*votes, strict=True), strict=True):
        attributes[f"{prefix}_{name}"] = list(column)
    return np.where(d.floats(9, 4) > 2, np.float32("nan"), np.round(d.floats(9, 4))), attributes


@differential("TreeEnsembleRegressor", ML)
def test_tree_regressor(d):
    targets = d.int(1, 3)
    x, attributes = forest(d, "target", targets, d.floats)
    options = {"aggregate_function": d.pick(None, "AVERAGE", "MIN", "MAX"), "base_values": d.maybe(numbers(d, targets))}
    return node(x, n_targets=targets, post_transform=transform(d) if targets > 1 else None, **options, **attributes)


@differential("TreeEnsembleClassifier", ML)
def test_tree_classifier(d):
    classes = d.pick(2, 2, 3, 4)
    boosted = d.int(0, 1)  # margins, or else shares of a vote
    scored = 1 if classes == 2 else classes
    x, attributes = forest(d, "class", scored, d.floats if boosted else lambda count: d.positive(count) / 6)
    options = {"post_transform": "LOGISTIC" if classes == 2 else transform(d)} if boosted else {}
    base = d.maybe(numbers(d, scored)) if boosted else None
    return node(x, outputs=2, base_values=base, **labels(d, classes, "classlabels_int64s"), **options, **attributes)
