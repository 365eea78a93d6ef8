"""How these operators move between opsets."""

from onnxlens.core.graph import dims
from onnxlens.core.graph.types import Dim
from onnxlens.core.operators.node_view import NodeView
from onnxlens.core.operators.opset_rewriter import OpsetRewriter, downgrade, expand_if, upgrade


def _mask_and_keys(node: NodeView) -> tuple[Dim, Dim]:
    """The mask's last size, and the number of keys with the past ones."""
    mask, keys, past = ((node.known_shape(k) or (None, None)) for k in (3, 1, 4))
    return mask[-1], dims.add(keys[-2], past[-2]) if node.has(4) else keys[-2]


@upgrade("Attention", at=24)
def broadcast_mask(node: OpsetRewriter) -> None:
    """A mask of one column held for all keys. From here on it hides all but the first."""
    columns, keys = _mask_and_keys(node)
    if (columns == 1 or node.known_shape(3) == ()) and keys != 1:
        lengths = [node.before("Shape", node.input(k), start=-2, end=-1) for k in (1, 4) if node.has(k)]
        total = node.before("Add", *lengths) if node.has(4) else lengths[0]
        node.feed(3, node.before("Expand", node.input(3), total))


@expand_if("Attention", at=24)
def has_padding(node: NodeView) -> bool:
    columns, keys = _mask_and_keys(node)
    return node.has(6) or (isinstance(columns, int) and isinstance(keys, int) and columns < keys)


@downgrade("Attention", at=24)
def note_short_masks(node: OpsetRewriter) -> None:
    columns, keys = _mask_and_keys(node)
    if node.has(3) and (columns is None or columns != keys):
        node.note("Some Attentions now need a mask that covers all keys, where a shorter one was padded.")


@upgrade("Attention", at=25)
def drop_head_counts(node: OpsetRewriter) -> None:
    """Inputs of rank 4 show their heads, and from here on may not state them too."""
    if len(node.known_shape() or ()) == 4:
        node.drop("q_num_heads", "kv_num_heads")


expand_if("Attention", at=25)(
    lambda node: max(node.attribute(f"{side}_window_size") for side in ("left", "right")) >= 0
)
expand_if("LinearAttention", at=29)(lambda node: node.attribute("v_num_heads") or node.wants(2))
