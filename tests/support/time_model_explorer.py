"""Print the seconds that Model Explorer takes to start its server, and then from opening its page to showing a model.

    time_model_explorer.py PYTHON MODEL.onnx [SCREENSHOT.png]

PYTHON is that of an environment with `model-explorer-onnx`. The browser is started before the clock. The server's
search for a newer version is turned off, and the browser can reach nothing but the server.
"""

import shutil
import subprocess
import sys
import time

from playwright.sync_api import sync_playwright

SERVE = """
import sys, portpicker, model_explorer, model_explorer.server
model_explorer.server._check_new_version = lambda *_: {"version": ""}
config = model_explorer.config().add_model_from_path(sys.argv[1])
address = {"host": "127.0.0.1", "port": portpicker.pick_unused_port()}
model_explorer.server.start(**address, config=config, extensions=["model_explorer_onnx"], no_open_in_browser=True)
"""
ALONE = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


def main(python, model, screenshot=None):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=ALONE)
        page = browser.new_page(viewport={"width": 1400, "height": 900})
        page.set_default_timeout(120_000)
        start = time.perf_counter()
        with subprocess.Popen([python, "-u", "-c", SERVE, model], stdout=subprocess.PIPE, text=True) as server:
            try:
                url = next(line for line in server.stdout if line.startswith("http://127.0.0.1")).strip()
                served = time.perf_counter()
                page.goto(url)
                page.wait_for_selector("webgl-renderer canvas")
                print(f"{served - start:.2f} {time.perf_counter() - served:.2f}")
                if screenshot:
                    page.screenshot(path=screenshot)
            finally:
                server.kill()


if __name__ == "__main__":
    main(*sys.argv[1:])
