import pytest

from onnxlens.cli import main
from support.real_inputs import STREAM, WORDS, classifier, decoder, saved, write_wav


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return lambda *words: (main(["run", *words]), *capsys.readouterr())


def test_pictures_are_labelled(run, tmp_path):
    classifier(tmp_path)
    code, out, err = run("model.onnx", "--samples", "photos", "--fit", "crop", "--mean", "0,0,0", "--std", "0.5")
    assert (code, err) == (0, "")
    assert [line.split()[-1] for line in out.splitlines() if "78.70%" in line] == ["red", "green", "<i>blue</i>"]
    (tmp_path / "mine.txt").write_text("a\x1b[2J\nb\nc")
    assert "a\\x1b[2J" in run("model.onnx", "--image", "photos/1.png", "--labels", "mine.txt")[1]
    for options, reason in [
        (["--image", "gone.png"], "gone.png"),
        (["--image", "photos/1.png", "--size", "big"], "--size takes HxW"),
        (["--labels", "gone.txt"], "gone.txt"),
        (["--text", "the"], "takes no text"),
    ]:
        code, out, err = run("model.onnx", *options)
        assert (code, out) == (2, "") and reason in err


def test_text_goes_on_for_some_steps(run, tmp_path):
    decoder(tmp_path)
    code, out, err = run("onnx/model.onnx", "--text", "the cat", "--steps", "2")
    assert (code, err) == (0, "") and len((text := out.splitlines()[-1]).split()) == 4
    assert run("onnx/model.onnx", "--text", text.rpartition(" ")[0])[1].splitlines()[-1] == text


def test_sound_in_pieces_and_a_small_result_whole(run, tmp_path):
    saved(tmp_path, STREAM)
    write_wav(tmp_path / "a.wav", [8192] * 100 + [16384] * 100)
    assert "Step 1: output 0.25\n" in run("model.onnx", "--audio", "a.wav", "--window", "100", "--steps", "2")[1]
    assert "[[0.375, 0.375, 0.375, 0.375]]" in run("model.onnx", "--audio", "a.wav", "--output", "stateN")[1]


def test_steps_stop_at_the_end_of_the_text(run, tmp_path):
    decoder(tmp_path)
    text = run("onnx/model.onnx", "--text", "the cat")[1].splitlines()[-1]
    (tmp_path / "config.json").write_text(f'{{"eos_token_id": [{WORDS.index(text.split()[-1])}]}}')
    _, out, err = run("onnx/model.onnx", "--text", "the cat", "--steps", "5")
    assert out.splitlines()[-1] == text and "ended its text at step 1" in err


def test_pixels_that_nothing_scales_are_remarked_on(run, tmp_path):
    classifier(tmp_path)
    (tmp_path / "preprocessor_config.json").unlink()
    assert run("model.onnx", "--samples", "photos")[2].count("pixels go from 0 to 1") == 1
    assert run("model.onnx", "--image", "photos/1.png", "--mean", "0")[2] == ""
