"""Matrix products, convolution, pooling, resizing, normalisation and recurrent layers."""

from collections.abc import Sequence

from onnx import TensorProto

from onnxlens.core.check.facts import Fact, tensor
from onnxlens.core.check.shapes.site import ConflictError, Site, UndecidedError, rule, show
from onnxlens.core.graph import dims
from onnxlens.core.graph.types import Dim, Shape
from onnxlens.core.wording import count


def matrix_product(site: Site, a: Shape, b: Shape, second: int = 1) -> Shape:
    if not (a and b):
        raise ConflictError(f"its inputs {site.label(0)} and {site.label(second)} cannot be scalars.")
    site.same(a[-1], b[-2:][0], 0, second)
    return site.broadcast(a[:-2], b[:-2], 0, second) + a[-2:-1] + (b[-1:] if len(b) > 1 else ())


@rule("MatMul MatMulInteger QLinearMatMul")
def matmul(site: Site) -> Fact:
    second = 3 if site.schema.name == "QLinearMatMul" else 1
    return tensor(matrix_product(site, site.shape(0), site.shape(second), second))


@rule("Gemm", since=7)
@rule("FusedGemm QGemm", domain="com.microsoft")
def gemm(site: Site) -> Fact:
    second, bias = (3, 6) if site.schema.name == "QGemm" else (1, 2)
    a, b = site.shape(0, rank=None if site.version >= 29 else 2), site.shape(second, rank=2)
    a = (*a[:-2], *a[-2:][::-1]) if site.attribute("transA") else a
    shape = matrix_product(site, a, b[::-1] if site.attribute("transB") else b, second)
    added = site.fact(bias).type.shape or () if site.has(bias) else ()
    if len(added) > len(shape) or any(
        isinstance(x, int) and isinstance(y, int) and x not in (1, y)
        for x, y in zip(added[::-1], shape[::-1], strict=False)
    ):
        raise ConflictError(f"its input {site.label(bias)} cannot be added to the product {show(shape)}.")
    if site.schema.name == "QGemm":
        return tensor(shape, None, site.fact(8).type.element if site.has(8) else TensorProto.FLOAT)
    return tensor(shape)


def _per_axis(site: Site, name: str, length: int, default: int) -> list[int]:
    values: list[int] = site.attribute(name) or [default] * length
    if len(values) != length:
        raise site.refuse(name, f"{name} has {count(len(values), 'value')}, and needs {length} for {site.label(0)}.")
    return values


def _spatial(site: Site, rank: int | None = None) -> Shape:
    shape = site.shape(0) if site.fact(0).type.shape is not None else site.shape(0, rank)
    if len(shape) < 3:
        raise ConflictError(f"its input {site.label(0)} needs a batch axis, a channel axis and at least one more.")
    return shape


def windows(site: Site, sizes: Shape, kernel: Sequence[Dim]) -> list[Dim]:
    """How many windows fit along each spatial axis."""
    rank, padding = len(sizes), site.attribute("auto_pad", "NOTSET")
    strides, dilations = _per_axis(site, "strides", rank, 1), _per_axis(site, "dilations", rank, 1)
    pads = _per_axis(site, "pads", 2 * rank, 0)
    result = []
    for axis, (size, stride) in enumerate(zip(sizes, strides, strict=True)):
        if padding.startswith("SAME"):
            result.append(dims.ceil_divide(size, stride))
            continue
        before, after = (0, 0) if padding == "VALID" else (pads[axis], pads[axis + rank])
        span = dims.add(1, dims.subtract(kernel[axis], 1), dilations[axis])
        room = dims.subtract(dims.add(size, before + after), span)
        if isinstance(room, int) and room < 0:
            fault = f"its window of {span} is wider than axis {axis + 2} of {site.label(0)} with its padding."
            if "Conv" in site.schema.name or room <= -2 * stride:
                raise ConflictError(fault)
            site.depart(fault)  # runtimes round this to one window or to none
            result.append(None)
        elif site.attribute("ceil_mode"):  # a last window that holds only padding is dropped
            reach = dims.minimum(dims.add(room, stride - 1), dims.add(size, before - 1))
            result.append(dims.add(dims.floor_divide(reach, stride), 1))
        else:
            result.append(dims.add(dims.floor_divide(room, stride), 1))
    return result


def _filters(site: Site, weights: int, bias: int, transposed: bool = False) -> tuple[Shape, Dim, Shape]:
    """The input's shape, the number of output channels and the kernel, once they are seen to agree."""
    known = site.fact(weights).type.shape
    shape = _spatial(site, None if known is None else len(known))
    filters, group = site.shape(weights, rank=len(shape)), site.attribute("group", 1)
    takes, gives = (
        (filters[0], dims.multiply(filters[1], group)) if transposed else (dims.multiply(filters[1], group), filters[0])
    )
    if isinstance(shape[1], int) and isinstance(takes, int) and shape[1] != takes:
        grouped = f" in {group} groups" * (group != 1)
        have = f"its input {site.label(0)} has {count(shape[1], 'channel')}"
        raise ConflictError(f"{have}, but {site.label(weights)}{grouped} takes {takes}.")
    if isinstance(filters[0], int) and filters[0] % group:
        raise site.refuse(
            "group", f"group is {group}, which does not divide the {filters[0]} filters of {site.label(weights)}."
        )
    if site.has(bias):
        site.same(site.shape(bias, rank=1)[0], gives, weights, bias)
    kernel = tuple(site.attribute("kernel_shape") or filters[2:])
    if len(kernel) != len(filters) - 2 or any(
        isinstance(b, int) and a != b for a, b in zip(kernel, filters[2:], strict=True)
    ):
        raise site.refuse(
            "kernel_shape", f"kernel_shape is {show(kernel)}, which is not that of {site.label(weights)}."
        )
    if site.attribute("auto_pad") not in ("NOTSET", "") and any(site.attribute("pads", ())):
        raise site.refuse(
            "pads", f"pads {site.attribute('pads')} cannot be used with auto_pad {site.attribute('auto_pad')}."
        )
    return shape, gives, kernel


@rule("Conv ConvInteger QLinearConv")
@rule("FusedConv", domain="com.microsoft")
def conv(site: Site) -> Fact:
    weights, bias = {"QLinearConv": (3, 8), "ConvInteger": (1, len(site.inputs))}.get(site.schema.name, (1, 2))
    shape, channels, kernel = _filters(site, weights, bias)
    return tensor([shape[0], channels, *windows(site, shape[2:], kernel)])


@rule("ConvTranspose")
def conv_transpose(site: Site) -> Fact:
    shape, channels, kernel = _filters(site, 1, 2, transposed=True)
    rank, padding = len(kernel), site.attribute("auto_pad")
    if wanted := site.attribute("output_shape"):
        return tensor([shape[0], channels, *wanted[-rank:]])
    strides, dilations = _per_axis(site, "strides", rank, 1), _per_axis(site, "dilations", rank, 1)
    pads, extra = _per_axis(site, "pads", 2 * rank, 0), _per_axis(site, "output_padding", rank, 0)
    sizes = []
    for axis, size in enumerate(shape[2:]):
        span = dims.add(1 + extra[axis], dims.subtract(kernel[axis], 1), dilations[axis])
        if padding.startswith("SAME"):  # padding can only take away
            span = dims.minimum(span, strides[axis])
        sizes.append(
            dims.total([dims.multiply(dims.subtract(size, 1), strides[axis]), span, -pads[axis] - pads[axis + rank]])
        )
    return tensor([shape[0], channels, *sizes])


@rule("MaxPool AveragePool")
@rule("LpPool", since=2)
def pool(site: Site) -> list[Fact]:
    kernel = site.attribute("kernel_shape")
    shape = _spatial(site, len(kernel) + 2)
    _per_axis(site, "kernel_shape", len(shape) - 2, 1)
    if site.attribute("auto_pad").startswith("SAME") and any(each != 1 for each in site.attribute("dilations", ())):
        return [tensor([*shape[:2], *[None] * len(kernel)])] * 2
    return [tensor([*shape[:2], *windows(site, shape[2:], kernel)])] * 2


@rule("Resize")
@rule("Upsample", since=7)
def resize(site: Site) -> Fact:
    shape = list(site.shape(0))
    axes = site.axes(site.attribute("axes") or range(len(shape)), len(shape))
    given: Sequence[float | str | None] = site.attribute("scales") or ()
    position = 2 if site.schema.name == "Resize" and site.version >= 11 else 1
    try:
        sizes = site.sizes(3)
        given = given or (site.items(position) if site.has(position) and not sizes else ())
    except UndecidedError:
        sizes = [None] * len(axes)
    if len(sizes or given) != len(axes):
        raise ConflictError(
            f"it has {len(sizes or given)} {'sizes' if sizes else 'scales'} for {len(axes)} axes of {show(shape)}."
        )
    for number, axis in enumerate(axes):
        if sizes:
            shape[axis] = sizes[number] if site.attribute("keep_aspect_ratio_policy", "stretch") == "stretch" else None
        else:
            shape[axis] = _scaled(shape[axis], given[number])
    return tensor(shape)


def _scaled(size: Dim, scale: float | str | None) -> Dim:
    """Exact only for scales that floats hold exactly. onnx's inference fills in the numbers that remain."""
    if not isinstance(scale, float):
        return None
    if scale <= 0:
        raise ConflictError(f"a scale is {scale:g}, and must be above 0.")
    numerator, denominator = scale.as_integer_ratio()
    return dims.floor_divide(dims.multiply(size, numerator), denominator) if denominator <= 1024 else None


@rule("Softmax LogSoftmax Hardmax LpNormalization")
def along_axis(site: Site) -> Fact:
    if "axis" in site.attributes:
        site.axis(len(site.shape(0)))
    return tensor(site.shape(0))


@rule("BatchNormalization", since=9)
@rule("InstanceNormalization")
def per_channel(site: Site) -> Fact:
    shape = site.shape(0)
    for position in range(1, len(site.inputs)):
        site.same(shape[1] if len(shape) > 1 else 1, site.shape(position, rank=1)[0], 0, position)
    return tensor(shape)


@rule("GroupNormalization MeanVarianceNormalization")
def same_shape(site: Site) -> Fact:
    return tensor(site.shape(0))


@rule("LayerNormalization RMSNormalization SimplifiedLayerNormalization")
def layer_normalization(site: Site) -> list[Fact]:
    shape = site.shape(0)
    axis = site.axis(len(shape))
    for position in range(1, len(site.inputs)):
        if (
            site.has(position)
            and (other := site.fact(position).type.shape)
            and dims.product(other) != dims.product(shape[axis:])
        ):
            site.broadcast(shape, other, 0, position)
    statistic = tensor(shape[:axis] + (1,) * (len(shape) - axis), None, site.attribute("stash_type", 0))
    return [tensor(shape), statistic, statistic]


@rule("RNN GRU LSTM", since=7)
def recurrent(site: Site) -> list[Fact]:
    shape, weights, recurrence = (site.shape(position, rank=3) for position in range(3))
    gates, hidden = {"RNN": 1, "GRU": 3, "LSTM": 4}[site.schema.name], site.attribute("hidden_size", recurrence[2])
    directions = 2 if site.attribute("direction") == "bidirectional" else 1
    site.same(shape[2], weights[2], 0, 1)
    for name, given, have, need in (
        ("direction", site.attribute("direction"), weights[0], directions),
        ("hidden_size", hidden, weights[1], dims.multiply(hidden, gates)),
    ):
        if isinstance(have, int) and isinstance(need, int) and have != need:
            raise site.refuse(name, f"{name} is {given}, for which {site.label(1)} needs {need} where it has {have}.")
    if site.attribute("layout"):
        return [tensor([*shape[:2], directions, hidden])] + [tensor([shape[0], directions, hidden])] * 2
    return [tensor([shape[0], directions, shape[1], hidden])] + [tensor([directions, shape[1], hidden])] * 2


@rule("STFT")
def stft(site: Site) -> Fact:
    shape = site.shape(0)
    if len(shape) == 2:
        site.tolerate(0, 3)
    (step,), (frame,) = site.sizes(1) or [], site.sizes(3) or site.shape(2, rank=1)
    bins = dims.add(dims.floor_divide(frame, 2), 1) if site.attribute("onesided") else frame
    return tensor([shape[0], dims.add(dims.floor_divide(dims.subtract(shape[1], frame), step), 1), bins, 2])


@rule("Attention")
def attention(site: Site) -> list[Fact]:
    query, key, value = map(site.shape, range(3))
    if len(query) == 3:
        heads, shared = site.attribute("q_num_heads"), site.attribute("kv_num_heads")
        query, key, value = (
            (shape[0], number, shape[1], dims.floor_divide(shape[2], number))
            for shape, number in ((query, heads), (key, shared), (value, shared))
        )
    length = dims.add(key[2], site.shape(4, rank=4)[2] if site.has(4) else 0)
    packed = (query[0], query[2], dims.multiply(query[1], value[3]))
    return [
        tensor(packed if len(site.shape(0)) == 3 else (*query[:3], value[3])),
        tensor([*key[:2], length, key[3]]),
        tensor([*value[:2], length, value[3]]),
        tensor([*query[:3], length]),
    ]


@rule("FlexAttention", domain="ai.onnx.preview")
def flex_attention(site: Site) -> Fact:
    return tensor([*site.shape(0, rank=4)[:3], site.shape(2, rank=4)[3]])
