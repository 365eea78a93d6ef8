import logging
import os
import shutil

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal
from onnx import TensorProto, helper, numpy_helper

import onnxlens
from onnxlens.core.document.model import document_of
from onnxlens.core.edit.weights import set_elements
from onnxlens.core.files import data_plan, disk, limits
from onnxlens.core.files.model_file import ModelFile
from onnxlens.core.progress import Progress
from support.file_models import (
    chain,
    contents,
    holding,
    references,
    referring,
    run_by_onnxruntime,
    weight,
    weights_by_onnx,
    write,
    write_external,
)

needs_links = pytest.mark.skipif(os.name == "nt", reason="needs symbolic links")
SECRET = b"private!" * 512


@pytest.fixture
def path(tmp_path):
    return write_external(chain(), tmp_path / "a" / "m.onnx")


@pytest.fixture
def elsewhere(tmp_path):
    (tmp_path / "b").mkdir()
    return tmp_path / "b" / "m.onnx"


def names(path):
    return sorted(contents(path.parent))


def fault_of(path, name="w0"):
    return ModelFile(path).index.main.initializer(name).fault()


def test_data_is_found_beside_the_model_and_not_in_the_working_folder(path, elsewhere, monkeypatch):
    monkeypatch.chdir(path.parent)
    model, without_folder = onnxlens.load("m.onnx"), onnxlens.load(path.read_bytes())
    with pytest.raises(onnxlens.LoadError, match=r"'weights\.bin'.*folder="):
        without_folder.initializers["w1"]
    monkeypatch.chdir(elsewhere.parent)
    with path.open("rb") as stream:
        for each in (model, onnxlens.load(path.read_bytes(), folder=path.parent), onnxlens.load(stream)):
            assert each.to_proto() == onnx.load(path)
            assert each.to_bytes() == path.read_bytes()


def test_a_missing_file_is_named_and_its_references_are_kept(path, elsewhere):
    (path.parent / "weights.bin").rename(path.parent / "away")
    file = ModelFile(path)
    code, message = fault_of(path)
    assert code == "missing-data" and "'weights.bin' is missing" in message
    for choice in (None, True, False):
        assert "still refers to 'weights.bin'" in file.save(elsewhere, choice).notes[0]
        assert contents(elsewhere.parent) == {"m.onnx": path.read_bytes()}
    assert file.to_proto().SerializeToString() == path.read_bytes()
    (path.parent / "away").rename(path.parent / "weights.bin")
    assert_array_equal(file.index.main.initializer("w0").array(), weight(0))


def test_a_missing_file_is_a_problem_that_blocks_saving(path, elsewhere):
    (path.parent / "weights.bin").unlink()
    model = onnxlens.load(path)
    assert any(each.severity == "error" and "weights.bin" in each.message for each in model.problems)
    with pytest.raises(onnxlens.InvalidModelError, match=r"weights\.bin"):
        model.save(elsewhere)
    assert not elsewhere.exists()
    model.save(elsewhere, force=True)
    assert references(elsewhere) == references(path)


def test_new_data_never_takes_the_name_of_a_missing_file(tmp_path):
    path = write_external(chain(), tmp_path / "m.onnx", "m.onnx.data")
    (tmp_path / "m.onnx.data").unlink()
    model = onnxlens.load(path)
    model.initializers["w1"] = weight(9)
    model.save(path, force=True)
    assert fault_of(path)[0] == "missing-data"
    assert_array_equal(onnxlens.load(path).initializers["w1"], weight(9))


def test_a_short_file_spoils_only_the_tensors_past_its_end(path, elsewhere):
    os.truncate(path.parent / "weights.bin", 9000)
    assert fault_of(path, "w1") is None
    assert fault_of(path, "w2")[0] == "short-data"
    assert "'weights.bin' has 9,000 bytes, and needs at least 12,288" in fault_of(path, "w2")[1]
    ModelFile(path).save(elsewhere)
    assert contents(elsewhere.parent) == contents(path.parent)
    (path.parent / "weights.bin").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "Git LFS pointer" in fault_of(path)[1]


@pytest.mark.parametrize(
    ("keys", "code"),
    [
        ({"offset": -1}, "bad-reference"),
        ({"length": "many"}, "bad-reference"),
        ({"offset": "9" * 5000}, "bad-reference"),
        ({"length": 2**62}, "short-data"),
        ({"length": 100}, "data-size"),
    ],
)
def test_references_that_lie(path, keys, code):
    assert fault_of(write(holding(referring("weights.bin", **keys)), path))[0] == code


def assert_secret_is_not_taken(path, elsewhere):
    file = ModelFile(path)
    assert fault_of(path)[0] == "forbidden-location"
    with pytest.raises(onnxlens.LoadError, match="location"):
        file.index.main.initializer("w0").array()
    assert b"private" not in file.to_proto().SerializeToString().replace(os.fsencode(path.parents[1]), b"")
    for choice in (None, True, False):
        file.save(elsewhere, choice)
        assert contents(elsewhere.parent) == {"m.onnx": path.read_bytes()}


@pytest.mark.parametrize(
    "location", ["{top}/key", "../key", "sub/../../key", "..\\key", "C:\\key", "\\\\key", ".ssh/key", "", "key\0"]
)
def test_locations_outside_the_folder_or_hidden_in_it_are_never_read(location, path, elsewhere, tmp_path):
    (path.parent / ".ssh").mkdir()
    for folder in (tmp_path, path.parent / ".ssh"):
        (folder / "key").write_bytes(SECRET)
    assert_secret_is_not_taken(write(holding(referring(location.format(top=tmp_path))), path), elsewhere)


@needs_links
@pytest.mark.parametrize(("location", "target"), [("link", "../key"), ("link/key", ".."), ("link", "../blobs/key")])
def test_links_that_leave_the_folder_are_not_followed(location, target, path, elsewhere, tmp_path):
    (tmp_path / "blobs").mkdir()
    for folder in (tmp_path, tmp_path / "blobs"):
        (folder / "key").write_bytes(SECRET)
    (path.parent / "link").symlink_to(target)
    assert_secret_is_not_taken(write(holding(referring(location)), path), elsewhere)


@needs_links
def test_a_pipe_as_data_file_does_not_hang(path):
    os.mkfifo(path.parent / "pipe")
    assert "not a regular file" in fault_of(write(holding(referring("pipe")), path))[1]


@needs_links
def test_links_within_the_folder_and_links_to_the_model_work(path, elsewhere):
    (path.parent / "weights.bin").rename(path.parent / "real")
    (path.parent / "weights.bin").symlink_to("real")
    elsewhere.symlink_to(path)
    assert_array_equal(onnxlens.load(elsewhere).initializers["w2"], weight(2))


def hub_cache(top, shared):
    """A model as huggingface_hub lays it out, with or without the store that all repositories share."""
    repository = top / "hub" / "models--some--model"
    path = write_external(chain(), repository / "snapshots" / "1939ad" / "onnx" / "m.onnx")
    (repository / "blobs").mkdir()
    for name, digest in [("m.onnx", "aa11"), ("weights.bin", "bb22")]:
        (path.parent / name).rename(repository / "blobs" / digest)
        (path.parent / name).symlink_to(f"../../../blobs/{digest}")
    if shared:
        (top / "hub/blobs/cc").mkdir(parents=True)
        (top / "hub/blobs/.huggingface-shared-blobs").write_text("1\n")
        (repository / "blobs/bb22").rename(top / "hub/blobs/cc/cc33")
        (repository / "blobs/bb22").symlink_to("../../blobs/cc/cc33")
    return path, repository / "blobs"


@needs_links
@pytest.mark.parametrize("shared", [False, True])
def test_the_hugging_face_cache_is_read_and_its_blobs_are_never_written(shared, tmp_path, elsewhere):
    path, blobs = hub_cache(tmp_path, shared)
    before, model = contents(blobs), onnxlens.load(path)
    model.save(elsewhere)
    assert contents(elsewhere.parent) == contents(path.parent)
    assert_array_equal(weights_by_onnx(elsewhere)["w2"], weight(2))

    model.initializers["w0"] = weight(9)
    assert "was a link" in document_of(model).file.save(path).notes[0]
    assert contents(blobs) == before
    assert references(path)["w1"]["location"] == "weights.bin"
    assert_array_equal(list(onnxlens.load(path).initializers.values()), [weight(9), weight(1), weight(2)])


@needs_links
def test_a_folder_that_poses_as_the_cache_gains_nothing(tmp_path, elsewhere):
    (tmp_path / "home").mkdir()
    (tmp_path / "home" / "key").write_bytes(SECRET)
    path = write(holding(referring("data")), tmp_path / "download/snapshots/1/m.onnx")
    (tmp_path / "download/blobs").symlink_to("../home")
    (path.parent / "data").symlink_to("../../blobs/key")
    assert_secret_is_not_taken(path, elsewhere)


def test_changing_an_attribute_in_place_leaves_the_data_file_alone(path):
    before, stamp = references(path), disk.Stamp.at(path.parent / "weights.bin")
    model = onnxlens.load(path)
    model.node("act").attributes["alpha"] = 0.5
    model.save(path)
    assert (references(path), disk.Stamp.at(path.parent / "weights.bin")) == (before, stamp)
    assert names(path) == ["m.onnx", "weights.bin"]


def test_changed_weights_go_to_a_new_aligned_file_and_undo_brings_back_the_folder(path):
    before, old = contents(path.parent), references(path)
    model, expected = onnxlens.load(path), chain()
    document, cell = document_of(model), weight(2)
    cell[0, 5] = 7
    model.initializers["w1"] = weight(9)[:, :3] @ weight(8)[:3]
    set_elements(document.history, document.index.main, "w2", np.array([5]), np.float32([7]))
    expected.graph.initializer[1].raw_data = model.initializers["w1"].tobytes()
    expected.graph.initializer[2].raw_data = cell.tobytes()
    model.save(path)

    new = references(path)
    assert new["w0"] == old["w0"] and contents(path.parent)["weights.bin"] == before["weights.bin"]
    assert [(new[name]["location"], int(new[name]["offset"]) % 4096) for name in ("w1", "w2")] == [
        ("m.onnx.data", 0)
    ] * 2
    onnx.checker.check_model(path, full_check=True)
    assert_array_equal(run_by_onnxruntime(path), run_by_onnxruntime(expected))
    assert_array_equal(
        run_by_onnxruntime(onnxlens.load(model.to_bytes(), folder=path.parent).to_proto()), run_by_onnxruntime(expected)
    )

    while model.undo():
        pass
    model.save(path)
    assert contents(path.parent) == before


def test_a_tiny_edited_tensor_stays_external_and_loses_only_its_checksum(path):
    proto = holding(referring("weights.bin", [2], length=8, checksum="0" * 40, owner="me"))
    model = onnxlens.load(write(proto, path))
    model.initializers["w0"] = np.float32([1, 2])
    model.save(path, force=True)
    assert references(path) == {"w0": {"location": "m.onnx.data", "offset": "0", "length": "8", "owner": "me"}}


@pytest.mark.parametrize("reopen", [False, True])
def test_saving_twice_changes_nothing(reopen, elsewhere):
    model = onnxlens.load(chain())
    model.save(elsewhere, external_data=True)
    first, stamp = contents(elsewhere.parent), disk.Stamp.at(elsewhere.with_name("m.onnx.data"))
    (onnxlens.load(chain()) if reopen else model).save(elsewhere, external_data=True)
    assert contents(elsewhere.parent) == first and sorted(first) == ["m.onnx", "m.onnx.data"]
    assert disk.Stamp.at(elsewhere.with_name("m.onnx.data")) == stamp


def test_data_files_do_not_pile_up_and_undo_outlives_them(path, descriptors):
    for seed in range(10, 14):
        model = onnxlens.load(path)
        model.initializers["w0"] = weight(seed)
        model.save(path)
        assert len(names(path)) == 3
        assert_array_equal(weights_by_onnx(path)["w0"], weight(seed))
    model.undo()
    assert_array_equal(onnxlens.load(model.to_bytes(), folder=path.parent).initializers["w0"], weight(12))
    model.save(path)
    assert_array_equal(weights_by_onnx(path)["w0"], weight(12))
    assert len(names(path)) == 3


@pytest.mark.parametrize("other", ["backup.onnx", "m.onnx.bak"])
def test_a_data_file_of_ours_stays_while_another_model_needs_it(other, elsewhere):
    model = onnxlens.load(chain(1))
    model.save(elsewhere, external_data=True)
    shutil.copy(elsewhere, elsewhere.with_name(other))
    model.initializers["w0"] = weight(9)
    model.save(elsewhere)
    assert_array_equal(weights_by_onnx(elsewhere.with_name(other))["w0"], weight(0))
    elsewhere.with_name(other).unlink()
    model.save(elsewhere)
    assert names(elsewhere) == ["m.onnx", "m.onnx.1.data"]


def test_a_data_file_is_known_under_another_spelling(elsewhere):
    """A hard link stands for a name in another case, which on macOS is the same file."""
    model, other = onnxlens.load(chain(1)), elsewhere.with_name("other.onnx")
    model.save(elsewhere, external_data=True)
    other.write_bytes(elsewhere.read_bytes().replace(b"m.onnx.data", b"N.onnx.data"))
    elsewhere.with_name("N.onnx.data").hardlink_to(elsewhere.with_name("m.onnx.data"))
    model.save(elsewhere, external_data=False)
    assert "m.onnx.data" in names(elsewhere)


def test_a_data_file_that_we_did_not_write_is_never_removed(tmp_path):
    path = write_external(chain(), tmp_path / "m.onnx", "m.onnx.data")
    onnxlens.load(path).save(path, external_data=False)
    assert path.read_bytes() == chain().SerializeToString()
    assert names(path) == ["m.onnx", "m.onnx.data"]


@pytest.mark.parametrize("options", [{}, {"location": "sub/dir/w.bin"}, {"all_tensors_to_one_file": False}])
def test_save_as_brings_the_data_along_with_progress(options, tmp_path, elsewhere, descriptors):
    (tmp_path / "a/sub/dir").mkdir(parents=True)
    path = write_external(chain(40), tmp_path / "a" / "m.onnx", **options)
    before, reports, file = contents(path.parent), [], ModelFile(path)
    assert file.save(elsewhere, progress=Progress(lambda *report: reports.append(report))).notes == ()
    assert contents(elsewhere.parent) == before
    assert reports == sorted(reports) and reports[-1] == (sum(map(len, before.values())),) * 2

    shutil.rmtree(path.parent)
    assert_array_equal(file.index.main.initializer("w7").array(), weight(7))
    file.save(elsewhere)
    assert contents(elsewhere.parent) == before


def test_save_as_in_the_same_folder_shares_the_data(path):
    onnxlens.load(path).save(path.with_name("copy.onnx"))
    assert names(path) == ["copy.onnx", "m.onnx", "weights.bin"]


def test_save_as_leaves_the_data_of_another_model_and_says_so(path, elsewhere, caplog):
    other = write_external(chain(seed=50), elsewhere.with_name("other.onnx"))
    before = contents(other.parent)
    with caplog.at_level(logging.WARNING, "onnxlens"):
        onnxlens.load(path).save(elsewhere)
    assert "A different 'weights.bin'" in caplog.text
    assert contents(other.parent).items() >= before.items()
    assert_array_equal(run_by_onnxruntime(elsewhere), run_by_onnxruntime(path))
    for data in (path.with_name("weights.bin"), other.with_name("weights.bin")):
        with pytest.raises(onnxlens.SaveError, match="data file that a model needs"):
            onnxlens.load(path).save(data)


@needs_links
def test_save_as_writes_no_data_through_a_link(tmp_path, elsewhere):
    (tmp_path / "a/sub").mkdir(parents=True)
    (tmp_path / "outside").mkdir()
    elsewhere.with_name("sub").symlink_to(tmp_path / "outside")
    elsewhere.with_name("m.onnx.data").symlink_to("absent")
    onnxlens.load(write_external(chain(), tmp_path / "a/m.onnx", "sub/w.bin")).save(elsewhere)
    assert contents(tmp_path / "outside") == {} and not elsewhere.with_name("absent").exists()
    assert_array_equal(weights_by_onnx(elsewhere)["w1"], weight(1))


def test_save_as_leaves_behind_a_file_that_edits_made_mostly_unused(path, elsewhere, monkeypatch):
    monkeypatch.setattr(data_plan, "_WASTE", 1000)
    model = onnxlens.load(path)
    model.initializers["w0"], model.initializers["w1"] = weight(8), weight(9)
    model.save(elsewhere)
    assert names(elsewhere) == ["m.onnx", "m.onnx.data"]
    assert_array_equal(list(weights_by_onnx(elsewhere).values()), [weight(8), weight(9), weight(2)])


def test_tensors_that_share_data_go_on_sharing_it(path, elsewhere):
    write(holding(referring("weights.bin"), referring("weights.bin", name="tied")), path)
    elsewhere.with_name("weights.bin").write_bytes(b"in the way")
    ModelFile(path).save(elsewhere)
    assert references(elsewhere)["w0"] == references(elsewhere)["tied"]
    assert_array_equal(weights_by_onnx(elsewhere)["tied"], weight(0))


def test_going_external_takes_every_storage_and_place_that_others_can_read(elsewhere):
    proto = chain(2)
    proto.graph.initializer[0].CopyFrom(helper.make_tensor("w0", TensorProto.FLOAT, [32, 32], weight(0)))
    proto.graph.node.insert(0, helper.make_node("Constant", [], ["w1"], value=proto.graph.initializer.pop()))
    counted, words = np.arange(200), np.array(["word"] * 500, object)
    proto.graph.initializer.append(helper.make_tensor("counted", TensorProto.INT64, [200], counted))
    proto.graph.initializer.extend(
        [numpy_helper.from_array(words, "words"), numpy_helper.from_array(counted[:3], "few")]
    )
    model = onnxlens.load(proto)
    model.save(elsewhere, external_data=True)
    first = contents(elsewhere.parent)
    assert set(references(elsewhere)) == {"w0", "counted"} and len(first["m.onnx"]) < 4000
    onnx.checker.check_model(elsewhere, full_check=True)
    assert_array_equal(run_by_onnxruntime(elsewhere), run_by_onnxruntime(proto))
    assert_array_equal(weights_by_onnx(elsewhere)["counted"], counted)

    model.node("act").attributes["alpha"] = 0.5
    model.save(elsewhere)
    assert contents(elsewhere.parent)["m.onnx.data"] == first["m.onnx.data"] and len(references(elsewhere)) == 2
    model.undo()
    model.save(elsewhere, external_data=False)
    assert contents(elsewhere.parent) == {"m.onnx": proto.SerializeToString()}


def test_a_model_past_the_size_limit_goes_external_and_says_so(elsewhere, monkeypatch):
    file = ModelFile(chain())
    monkeypatch.setattr(limits, "MAX_MESSAGE_BYTES", 10_000)
    for refused in (file.to_bytes, lambda: file.save(elsewhere, external_data=False)):
        with pytest.raises(onnxlens.SaveError, match="2 GB"):
            refused()
    assert names(elsewhere) == []
    assert "saved as external data" in file.save(elsewhere).notes[0]
    assert_array_equal(run_by_onnxruntime(elsewhere), run_by_onnxruntime(chain()))


@pytest.mark.parametrize("name", [".hidden.onnx", "é " * 80 + ".onnx"], ids=["hidden", "long"])
def test_any_model_name_gives_a_data_file_that_can_be_read(name, tmp_path):
    onnxlens.load(chain()).save(tmp_path / name, external_data=True)
    assert_array_equal(onnxlens.load(tmp_path / name).initializers["w1"], weight(1))


def test_a_model_that_is_its_own_data_file_can_be_saved_in_place(path):
    proto = holding(numpy_helper.from_array(weight(1), "inline"), referring("m.onnx", offset=1000))
    proto.graph.initializer[1].external_data[1].value = f"{proto.SerializeToString().index(weight(1).tobytes()):04}"
    model = onnxlens.load(write(proto, path))
    del model.initializers["inline"]
    model.save(path, force=True)
    assert_array_equal(weights_by_onnx(path)["w0"], weight(1))
