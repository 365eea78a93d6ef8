"""The shapes of classical models and of their preprocessing."""

from onnx import helper

from onnxlens.core.graph import dims
from onnxlens.core.graph.elements import Array
from onnxlens.core.graph.types import Shape, shape_text
from onnxlens.core.operators.facts import NOTHING, Fact, tensor
from onnxlens.core.operators.families.classical import models
from onnxlens.core.operators.families.classical.models import labels_of, listed, only_listed
from onnxlens.core.operators.node_view import ConflictError
from onnxlens.core.operators.record import ML
from onnxlens.core.operators.shape_context import ShapeContext, require_rank_in, same_shape, shape_rule


def _element(values: Array) -> int:
    return helper.np_dtype_to_tensor_dtype(values.dtype)


@shape_rule("LinearClassifier LinearRegressor SVMClassifier SVMRegressor", domain=ML)
@shape_rule("TreeEnsemble TreeEnsembleClassifier TreeEnsembleRegressor", domain=ML)
def predictor(node: ShapeContext) -> list[Fact]:
    node.asks_onnx = False  # it takes no single row, and counts the scores of some classifiers wrongly
    kinds = {"Lin": models.Linear, "SVM": models.SupportVectors, "Tre": models.Trees}
    model: models.Model = kinds[node.op_type[:3]](node)
    rows = None if (shape := node.known_shape()) is None else model.rows_in(shape)
    scores = tensor([rows, model.scores])
    return [tensor([rows], None, _element(model.labels)), scores] if model.labels.size else [scores]


@shape_rule("LabelEncoder CategoryMapper", domain=ML)
def mapping(node: ShapeContext) -> Fact:
    models.mappings(node)
    return same_shape(node)


@shape_rule("OneHotEncoder", domain=ML)
def one_hot_encoder(node: ShapeContext) -> Fact:
    categories = only_listed(node, "cats_strings", "cats_int64s")
    if node.element() and (node.input_dtype().kind == "O") != (categories.dtype.kind == "O"):
        raise ConflictError("either both its input and its categories must be text, or neither.")
    for item in () if node.flag("zeros") else node.fact(0).items or ():
        if isinstance(item, int | float) and int(item) not in categories:
            raise ConflictError(f"its input holds {item}, which is no known category.")
    return tensor([*node.shape(0), len(categories)])


@shape_rule("ArrayFeatureExtractor", domain=ML)
def feature_extractor(node: ShapeContext) -> Fact:
    node.asks_onnx = False  # it does not make a matrix of a single row, as runtimes do
    if not (shape := node.shape(0)):
        raise ConflictError(f"its input {node.label(0)} cannot be a scalar.")
    node.expect_within(1, 0, dims.subtract(shape[-1], 1))
    indices = node.known_shape(1)
    return tensor([*(shape[:-1] or [1]), None if indices is None else dims.product(indices)])


def _per_feature(node: ShapeContext, name: str, values: Array) -> None:
    """An attribute must have one value for all features, or one for each."""
    if isinstance(features := (node.shape(0) or [1])[-1], int):
        models.require_length(node, name, values, 1, features)


@shape_rule("Scaler", domain=ML)
def scaler(node: ShapeContext) -> Fact:
    for name in filter(node.has, ("offset", "scale")):
        _per_feature(node, name, listed(node, name))
    return same_shape(node)


@shape_rule("Imputer", domain=ML)
def imputer(node: ShapeContext) -> Fact:
    values = listed(node, "imputed_value_floats", "imputed_value_int64s")
    _per_feature(node, f"imputed_value_{'floats' if values.dtype.kind == 'f' else 'int64s'}", values)
    return same_shape(node)


@shape_rule("Normalizer", domain=ML)
def normalizer(node: ShapeContext) -> Fact:
    require_rank_in(node.shape(0), 1, 2)
    return same_shape(node)


@shape_rule("FeatureVectorizer", domain=ML)
def feature_vectorizer(node: ShapeContext) -> Fact:
    widths: list[int] = node.integers("inputdimensions", minimum=0)
    models.require_length(node, "inputdimensions", widths, len(node.inputs))
    rows = None
    for position in range(len(widths)):
        if (shape := node.known_shape(position)) is not None:
            rows = node.same(rows, shape[0] if len(shape) > 1 else 1, 0, position)
    return tensor([rows, sum(widths)])


@shape_rule("DictVectorizer", domain=ML)
def dict_vectorizer(node: ShapeContext) -> Fact:
    return tensor([1, len(listed(node, "string_vocabulary", "int64_vocabulary"))])


@shape_rule("CastMap", domain=ML)
def cast_map(node: ShapeContext) -> Fact:
    length = node.integer("max_map", minimum=0)
    return tensor([1, None if node.string("map_form") == "DENSE" else length])


def require_labelled(shape: Shape, labels: int) -> None:
    require_rank_in(shape, 1, 2)
    if isinstance(shape[-1], int) and shape[-1] != labels:
        raise ConflictError(f"each row of its input {shape_text(shape)} must have a value for each of {labels} labels.")


@shape_rule("ZipMap", domain=ML)
def zip_map(node: ShapeContext) -> Fact:
    labels = labels_of(node)
    require_labelled(node.shape(0), len(labels))
    return NOTHING
