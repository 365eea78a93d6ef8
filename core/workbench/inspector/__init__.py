"""The form that describes, and edits, whatever is selected."""

from typing import TYPE_CHECKING

from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.scene.blocks import Block
from onnxlens.core.scene.scene import Family, ValueRef
from onnxlens.core.workbench.forms import Form
from onnxlens.core.workbench.inspector.graphs import graph_form, model_form
from onnxlens.core.workbench.inspector.groups import block_form, several_form
from onnxlens.core.workbench.inspector.nodes import node_form
from onnxlens.core.workbench.inspector.values import family_form, value_form
from onnxlens.core.workbench.lens import read_only

if TYPE_CHECKING:
    from onnxlens.core.workbench.workbench import Workbench


def inspector_form(bench: "Workbench") -> Form:
    return (bench.lens.inspect(bench) or read_only(_form(bench))) if bench.lens else _form(bench)


def _form(bench: "Workbench") -> Form:
    subjects = bench.selection.subjects or (bench.drawing.scope,)
    match subjects:
        case (GraphNode() as node,):
            return node_form(bench, node)
        case (Block() as block,):
            return block_form(bench, block)
        case (ValueRef() as value,):
            return value_form(bench, value)
        case (Family() as family,):
            return family_form(bench, family)
        case (Scope() as scope,):
            return model_form(bench) if scope is bench.document.index.main else graph_form(bench, scope)
    return several_form(bench)
