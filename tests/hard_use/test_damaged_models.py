import contextlib
import os
import random
import time
import traceback
import warnings

import pytest

import onnxlens
from onnxlens.assets import EXAMPLE_MODEL
from onnxlens.core.workbench.catalogue import make_workbench
from support import named
from support.mutations import mutated
from support.scene_models import parsed

PATIENCE = 3  # seconds, after which a damaged trip count or size is cancelled, as a person would


class Impatient(onnxlens.Progress):
    def __init__(self):
        super().__init__()
        self.deadline = time.monotonic() + PATIENCE

    cancelled = property(lambda self: time.monotonic() > self.deadline, lambda self, _: None)


def browse(model):
    bench = make_workbench(model)
    bench.requested.connect(lambda request: getattr(request, "details", "") and pytest.fail(request.details))
    bench.start()
    for box in list(bench.drawing.scene.boxes.values())[:12]:
        bench.select_box(box)
        assert bench.panels["inspector"].form.id
    bench.close()


def undone(model, transform, *arguments, **options):
    transform(model, *arguments, **options)
    model.undo()


def uses(model, original, folder):
    return {
        "check": lambda: model.problems,
        "render": lambda: onnxlens.render(model, folder / "graph.svg", expand=True),
        "browse": lambda: browse(model),
        "run": lambda: onnxlens.run(model, onnxlens.sample_inputs(model), progress=Impatient()),
        "cost": lambda: onnxlens.cost(model),
        "diff": lambda: repr(onnxlens.diff(original, model)),
        "save": lambda: model.save(folder / "saved.onnx", force=True),
        "dynamic": lambda: undone(model, onnxlens.make_dynamic, verify=False),
        "fp16": lambda: undone(model, onnxlens.convert_precision, "fp16", verify=False),
        "int8": lambda: undone(model, onnxlens.convert_precision, "int8", verify=False),
        "opset": lambda: undone(model, onnxlens.convert_opset, 21, verify=False),
        "simplify": lambda: onnxlens.simplify(model),
    }


def test_a_damaged_model_gives_a_result_or_one_of_our_errors(tmp_path, effort):
    sources = [EXAMPLE_MODEL, *(path for path in named.corpus_files() if 0 < path.stat().st_size < 8000)]
    failures, opened, first = {}, 0, int(os.environ.get("ONNXLENS_SEED", "0"))
    for seed in range(first, first + 150 * effort):
        chance = random.Random(seed)
        source = chance.choice(sources)
        with contextlib.suppress(onnxlens.LoadError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            model = onnxlens.load(mutated(source.read_bytes(), chance))
            opened += 1
            for name, use in uses(model, onnxlens.load(source), tmp_path).items():
                try:
                    use()
                except onnxlens.Error:
                    pass
                except (Exception, pytest.fail.Exception) as error:
                    place = traceback.extract_tb(error.__traceback__)[-1][:2]
                    failures.setdefault(
                        (place, str(error)[-60:] * (name == "browse")),
                        f"seed {seed}, {name}: {traceback.format_exc(-3)}",
                    )
    assert opened > 90 * effort
    assert not failures, "\n".join(failures.values())


def test_no_pattern_is_tried_on_a_node_with_an_error():
    model = onnxlens.load(parsed('g (float[2] x) => (float[4] y) { y = Concat <axis = "first"> (x, x) }'))
    assert not onnxlens.simplify(model).changed


def test_a_transform_names_a_node_that_lacks_its_output():
    proto = parsed("g (float[2] x) => (float[2] y) { y = Neg(x) [bare] z = Relu(x) }")
    proto.graph.node[1].ClearField("output")
    model = onnxlens.load(proto)
    with pytest.raises(onnxlens.Error, match=r"Relu 'bare'.* 0 outputs"):
        onnxlens.convert_precision(model, "fp16")


def test_an_input_that_is_declared_again_without_a_shape_is_made_dynamic():
    proto = parsed("g (float[1,2] x) => (float[1,2] y) { y = Neg(x) }")
    proto.graph.value_info.add(name="x")
    model = onnxlens.load(proto)
    onnxlens.make_dynamic(model)
    assert model.outputs[0].shape == ("batch", 2)


def test_a_node_whose_outputs_are_all_optional_and_absent_is_converted():
    proto = parsed(
        "g (float[1,1,2] x, float[1,3,2] w, float[1,3,1] r) => (float[1,1,2] y) { y = Neg(x) z = GRU(x, w, r) }"
    )
    proto.graph.node[1].ClearField("output")
    model = onnxlens.load(proto)
    onnxlens.convert_precision(model, "fp16", verify=False)
    (recurrent,) = (node for node in model.nodes if node.op_type == "GRU")
    assert [model.value(name).dtype for name in recurrent.inputs] == ["float16"] * 3


def test_a_size_beyond_int64_is_not_folded():
    model = onnxlens.load(
        parsed(f"g (float[{2**62},4] x, float[2,4] w) => (int64 n, int64 m) {{ n = Size(x) m = Size(w) }}")
    )
    onnxlens.simplify(model, verify=False)
    assert [node.outputs[0] for node in model.nodes if node.op_type == "Size"] == ["n"]
