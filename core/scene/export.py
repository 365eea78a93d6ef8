"""A scene as a file."""

from onnxlens.core.graph.index import TypeSource
from onnxlens.core.scene.scene import Scene


def picture_text(scene: Scene, type_of: TypeSource, suffix: str, dark: bool = False) -> str:
    """A scene in one of the formats that need no toolkit: '.svg' or '.dot'."""
    if suffix == ".dot":
        from onnxlens.core.scene.dot import to_dot

        return to_dot(scene, type_of)
    from onnxlens.core.scene.svg import to_svg

    return to_svg(scene, type_of, dark)
