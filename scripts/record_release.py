"""Has the installed onnxlens write one of each of its formats, for tests/released to open from then on.

Run it once for each release, with that release's code: python scripts/record_release.py tests/released/COMMIT
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import onnxlens
from onnxlens.core.document.journal_format import MAGIC, read_frames, write_frame
from onnxlens.core.document.model import Model, document_of
from onnxlens.core.document.recovery import Journal
from onnxlens.core.workbench.settings import Settings
from support import named, release

MODIFIED_AT = 1_700_000_000 * 10**9  # a journal knows its model by size and time, and git keeps no times
SOURCE = """
<ir_version: 9, opset_import: ["": 17, "local": 1]>
main (float[1,4,8,8] x, bool flag) => (float[1,6] y)
<int64[2] flat = {1, 512}, float two = {2}, float one = {1}> {
    [conv] c = Conv <pads = [1,1,1,1]> (x, filters)
    [norm] n = BatchNormalization(c, scale, bias, mean, variance)
    [pass] i = Identity(n)
    [gate] g = local.Gate(i)
    [flatten] f = Reshape(g, flat)
    [dense] d = MatMul(f, weights)
    [choose] b = If(flag) <
        then_branch = yes () => (float[?,6] doubled) { doubled = Mul(d, two) },
        else_branch = no () => (float[?,6] raised) { raised = Add(d, one) }>
    [softmax] y = Softmax <axis = 1> (b)
}
<domain: "local", opset_import: ["": 17]>
Gate (a) => (b) { s = Sigmoid(a) b = Mul(a, s) }
"""


def original() -> Model:
    proto, random = onnx.parser.parse_model(SOURCE), np.random.default_rng(0)
    shapes = {"filters": (8, 4, 3, 3), "weights": (512, 6)} | dict.fromkeys(("scale", "bias", "mean"), (8,))
    arrays = {name: random.integers(-64, 64, shape) / 512 for name, shape in shapes.items()}
    for name, array in (arrays | {"variance": np.full(8, 4)}).items():
        proto.graph.initializer.append(numpy_helper.from_array(array.astype(np.float32), name))
    return onnxlens.load(proto)


def by_hand(model: Model) -> None:
    model.node("softmax").attributes["axis"] = -1
    model.set_elements("weights", (3, 2), 0.5)
    model.initializers["filters"] = model.initializers["filters"] * 2
    model.rename("d", "logits")
    model.remove_node("pass", bypass=True)
    model.add_node("ArgMax", ["y"], ["best"], name="argmax", axis=1)
    model.set_outputs(["y", "best"])
    model.metadata["author"] = "Zoë"
    model.paste_nodes(model.copy_nodes(["conv"]))
    model.apply_step("set", [-1, 0], "doc_string", items=["The stem"])
    model.apply_step("splice", [-1, 1], "attribute", 0, 0, [helper.make_attribute("epsilon", 0.25)])
    model.apply_step("reorder", [-1], "node", items=[len(model.nodes) - 1, *range(len(model.nodes) - 1)])


def transforms(model: Model) -> None:
    onnxlens.make_dynamic(model)
    onnxlens.simplify(model, add=["functions"])
    model.apply_step("set", [-1, 0], "doc_string", items=["The stem"])
    onnxlens.convert_opset(model, 21)
    onnxlens.convert_precision(model, "int8")
    onnxlens.convert_precision(model, "fp16", keep=["Softmax"])
    onnxlens.set_dims(model, {"batch": 2})
    onnxlens.cut(model, outputs=["b"])


def write_result(model: Model, path: Path) -> None:
    onnx.save(model.to_proto(), path)


def write_journal(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        model = onnxlens.load(folder / "model.onnx")
        journal = Journal(document_of(model), Path(scratch))
        by_hand(model)
        onnxlens.simplify(model)
        model.doc_string = "taken back"
        model.undo()
        with next(Path(scratch).iterdir()).open("rb") as file:
            frames = list(read_frames(file))
        journal.close()
    frames[0][0]["path"] = "model.onnx"  # so that it opens from any checkout
    with (folder / "edits.journal").open("wb") as file:
        file.write(MAGIC)
        for entry, data in frames:
            write_frame(file, entry, [data])
    write_result(model, folder / "recovered.onnx")


def write_settings(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ONNXLENS_HOME"] = scratch
        settings = Settings.load()
        for name, value in vars(settings).items():
            if isinstance(value, bool):
                setattr(settings, name, not value)
        settings.theme, settings.window = "dark", "AdnQywAD"
        settings.remember(Path("models/modèle.onnx"))
        shutil.copy(Path(scratch) / "settings.json", folder)


def write_table(path: Path, table: dict[str, object]) -> None:
    rows = (f"{json.dumps(key)}: {json.dumps(value, ensure_ascii=False)}" for key, value in table.items())
    path.write_text("{\n" + ",\n".join(rows) + "\n}\n", "utf-8")


def main(folder: Path) -> None:
    folder.mkdir(parents=True)
    model = original()
    write_result(model, folder / "inline.onnx")
    model.save(folder / "model.onnx", external_data=True)
    os.utime(folder / "model.onnx", ns=(MODIFIED_AT, MODIFIED_AT))
    (folder / "copied.nodes").write_bytes(copied := model.copy_nodes(["conv", "norm", "gate", "choose"]))
    model.paste_nodes(copied)
    write_result(model, folder / "pasted.onnx")
    for edit in (by_hand, transforms):
        edit(model := onnxlens.load(folder / "model.onnx"))
        model.script(folder / f"{edit.__name__}.py")
        (folder / f"{edit.__name__}_alone.py").write_text(model.script(), "utf-8")
        write_result(model, folder / f"{edit.__name__}.onnx")
    write_journal(folder)
    write_settings(folder)
    write_table(folder / "signatures.json", release.public_surface())
    write_table(folder / "flags.json", release.command_line())
    paths = [*named.corpus_files(), *(named.model_path(name, None) for name in ("decoder-2", "decoder-12-dynamo"))]
    write_table(folder / "transforms.json", {path.stem: release.transform_digests(path) for path in paths})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
