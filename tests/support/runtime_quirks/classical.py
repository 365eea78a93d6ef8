"""The operators of ai.onnx.ml."""

import math

from support.runtime_quirks import quirk

_TREES = "TreeEnsembleClassifier TreeEnsembleRegressor"
_PREDICTORS = f"LinearClassifier LinearRegressor SVMClassifier SVMRegressor {_TREES}"


def _labels(case):
    return next(
        (
            case.attribute(each.name)
            for each in case.attributes
            if each.name.startswith("classlabels") and case.attribute(each.name)
        ),
        [],
    )


def _count(case, name):
    return len(case.attribute(name, []))


@quirk("OneHotEncoder SVMRegressor TreeEnsemble", "runtime runs it")
def flag_that_is_neither_0_nor_1(case):
    """It takes any other number for 1."""
    flags = [case.attribute("zeros", 0), case.attribute("one_class", 0)]
    return not {*flags, *case.attribute("nodes_trueleafs", []), *case.attribute("nodes_falseleafs", [])} <= {0, 1}


@quirk("Imputer Scaler", "runtime runs it", "runtime values")
def features_on_the_second_axis(case):
    """The features are on the last axis. It counts them on the second."""
    return case.inputs[0].ndim > 2


@quirk("Imputer", "runtime runs it")
def replacements_for_other_features(case):
    """There must be one, or one for each feature. Of any other number it takes the first."""
    return _count(case, "imputed_value_floats") not in (1, *case.inputs[0].shape[-1:])


@quirk("ZipMap", "runtime values")
def labels_out_of_order(case):
    """Its maps are sorted by key, and ours are in the order of the labels."""
    return _labels(case) != sorted(_labels(case))


@quirk("LinearClassifier LinearRegressor", "runtime runs it")
def coefficients_to_spare(case):
    """It cuts rows of the input's length from the front of the coefficients, and drops the rest."""
    rows = case.attribute("targets", 1) if case.op_type == "LinearRegressor" else _count(case, "intercepts")
    return _count(case, "coefficients") > rows * math.prod(case.inputs[0].shape[-1:])


@quirk("LinearRegressor", "runtime runs it")
def intercepts_for_other_targets(case):
    """It drops them all unless there is one for each target."""
    return _count(case, "intercepts") not in (0, case.attribute("targets", 1))


@quirk("SVMClassifier SVMRegressor", "runtime runs it")
def numbers_to_spare(case):
    """It reads as many as it needs from the front of each list, and drops the rest."""
    classes, supports = len(_labels(case)), sum(case.attribute("vectors_per_class", [case.attribute("n_supports", 0)]))
    needed = dict.fromkeys(["rho", "prob_a", "prob_b"], math.comb(classes, 2) or 1)
    needed |= {"coefficients": supports * max(classes - 1, 1), "support_vectors": supports * case.inputs[0].shape[-1]}
    return supports and any(_count(case, name) > number for name, number in needed.items())


@quirk(_PREDICTORS, "runtime values")
def transform_of_one_score(case):
    """Where the model computes one score, it skips most transforms."""
    if case.op_type.endswith("Regressor"):
        scores = case.attribute("targets", case.attribute("n_targets", 1))
    elif case.op_type == "SVMClassifier":
        scores = _count(case, "prob_a") * 2 or _count(case, "rho")
    else:
        scores = _count(case, "intercepts") or len(set(case.attribute("class_ids", [])))
    skipped = [b"SOFTMAX", b"SOFTMAX_ZERO"] + [b"LOGISTIC"] * (case.op_type != "TreeEnsembleClassifier")
    return scores == 1 and case.attribute("post_transform") in skipped


@quirk(f"{_PREDICTORS} TreeEnsemble", "runtime values")
def probit(case):
    """Its inverse of the error function is an approximation, which is off in the third digit."""
    return case.attribute("post_transform") in (b"PROBIT", 4)


@quirk("TreeEnsemble", "runtime values")
def swapped_transforms(case):
    """The specification has 1 for SOFTMAX and 2 for LOGISTIC. It has them the other way round."""
    return case.attribute("post_transform") in (1, 2)


@quirk("TreeEnsemble", "runtime runs it")
def no_trees(case):
    """An ensemble needs a tree."""
    return not _count(case, "tree_roots")


@quirk(_TREES, "runtime runs it")
def flags_for_other_nodes(case):
    """There must be a flag for each node. It takes the missing ones for 0, and drops the rest."""
    return _count(case, "nodes_missing_value_tracks_true") not in (0, _count(case, "nodes_modes"))


@quirk("LinearClassifier SVMClassifier TreeEnsembleClassifier ZipMap", "runtime runs it")
def two_lists_of_labels(case):
    """Only one may be given. It takes the strings."""
    return sum(each.name.startswith("classlabels") and bool(case.attribute(each.name)) for each in case.attributes) > 1


@quirk("TreeEnsembleClassifier", "runtime values")
def base_value_of_a_class_without_votes(case):
    """Each base value is added to the score of its class. Of two classes, it drops that of one that no leaf names."""
    return _count(case, "base_values") == 2 and len(set(case.attribute("class_ids"))) == 1


@quirk("LabelEncoder", "runtime values")
def plain_default_for_a_tensor_of_values(case):
    """For values in a tensor of narrow integers, it reads only default_tensor."""
    return case.attribute("values_tensor") is not None and case.attribute("default_int64") is not None


@quirk("OneHotEncoder", "runtime runs it")
def categories_of_another_type(case):
    """Text needs cats_strings, and numbers need cats_int64s. With the other list it finds no category."""
    return (case.inputs[0].dtype == object) != bool(case.attribute("cats_strings"))


@quirk("TreeEnsembleClassifier", "runtime values")
def only_class(case):
    """Where there is one class, it still chooses between 0 and 1, whatever the label is."""
    return len(_labels(case)) == 1
