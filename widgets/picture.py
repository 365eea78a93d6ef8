"""The picture that a saved notebook keeps of a view."""

import base64

from onnxlens.core.scene.builder import SceneBuilder
from onnxlens.core.scene.options import Arrangement
from onnxlens.core.scene.scene import Scene
from onnxlens.core.scene.svg import to_svg
from onnxlens.widgets.session import Session

_MOST_BOXES = 400
_LONGEST = 2400  # pixels; a longer picture is folded, if that helps
_FOR_LAYOUT, _FOR_TYPES = 10, 0.3  # seconds for which a cell waits


def _fits(scene: Scene) -> bool:
    return len(scene.boxes) <= _MOST_BOXES and max(scene.area.width, scene.area.height) <= _LONGEST


def picture_of(session: Session) -> str | None:
    bench = session.bench
    if bench.document.history._open is None:  # inside `model.edit`, the layout waits for this very cell
        session.wait(lambda: not bench.jobs.busy("layout"), _FOR_LAYOUT)
        session.wait(lambda: bench.validation.current, _FOR_TYPES)
    with session.dispatcher.turn():
        if (scene := bench.drawing.scene) is None:
            return None
        if not _fits(scene):
            builder = SceneBuilder(bench.document.index, bench.drawing.builder.checker)
            builder.group(scene.scope)
            folded = builder.build(scene.scope, Arrangement(bench.drawing.arrangement.look, "folded"))
            scene = min(scene, folded, key=lambda each: len(each.boxes))
        return to_svg(scene, bench.type_of, embed_font=False) if len(scene.boxes) <= _MOST_BOXES else None


def stand_in_html(svg: str) -> str:
    """For an output of its own, which JupyterLab shows only beside a widget that it has failed to restore.

    Lab prefers a widget to the picture in the same output even when no kernel has that widget any more.
    """
    failed = ".jp-OutputArea-output.jupyter-widgets"  # Lab gives the output this class when it fails
    own, after = ".jp-OutputArea-child:has(.onnxlens-stand-in)", ".jp-OutputArea-child"
    style = (
        f"{own}:not(:has(+ {after} > {failed})), {own} + {after} > {failed} {{ display: none }}"
        f".jp-OutputArea-child .onnxlens-stand-in {{ display: block !important }}"
    )
    source = base64.b64encode(svg.encode()).decode()
    return (
        f'<div class="onnxlens-stand-in" hidden style="display: none"><style>{style}</style>'
        "<p><i>A saved picture. Run the cell to bring the onnxlens view back.</i></p>"
        f'<div style="max-height: 560px; overflow: auto"><img alt="The model" src="data:image/svg+xml;base64,{source}">'
        "</div></div>"
    )
