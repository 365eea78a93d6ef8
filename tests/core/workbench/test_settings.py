import json

from onnxlens.core.workbench.settings import Settings, settings_folder


def test_settings_keep_what_they_do_not_know_and_survive_what_they_cannot_read():
    path = settings_folder() / "settings.json"
    path.parent.mkdir()
    path.write_text(json.dumps({"version": 1, "names": True, "theme": 7, "later": [1]}))
    settings = Settings.load()
    assert (settings.names, settings.theme) == (True, "system")
    settings.minimap = False
    settings.store()
    assert json.loads(path.read_text()) == {"version": 1, "names": True, "theme": 7, "later": [1], "minimap": False}
    path.write_bytes(b"\xff{")
    assert Settings.load() == Settings()
