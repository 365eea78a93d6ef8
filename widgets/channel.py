"""What the browser knows, and the numbered patches that keep it current."""

import base64
import json
import threading
import zlib
from collections.abc import Callable
from typing import Any

from onnxlens.widgets.patches import difference

Json = dict[str, Any]
Send = Callable[[Json, list[bytes]], None]
FORMAT_VERSION = 1  # of a snapshot, which notebooks and HTML files store


def packed(value: Any) -> bytes:
    text = json.dumps(value, separators=(",", ":"), allow_nan=False).encode()
    return zlib.compress(text, 8 if len(text) < 300_000 else 3)


def packed_text(value: Any) -> str:
    return base64.b64encode(packed(value)).decode()


class Channel:
    """Every message goes to every browser that shows the view. One that finds a number missing asks for the whole."""

    def __init__(self, send: Send) -> None:
        self._send, self._lock = send, threading.Lock()
        self.state: Json = {}
        self.number = 0

    def publish(self, parts: Json, events: list[Json]) -> None:
        """What cannot be packed changes nothing, so that the browser is never left waiting for a number."""
        with self._lock:
            state = self.state | parts
            patch = difference(self.state, state)
            message = packed({"number": self.number + 1, "patch": patch, "events": events}) if patch or events else b""
            self.state = state
            if message:
                self.number += 1
                self._send({"type": "patch"}, [message])

    def answer(self, message: Json, result: Any = None) -> None:
        """Bytes go as they are, and anything else as JSON."""
        with self._lock:
            header = {"type": "answer", "id": message.get("id"), "number": self.number}
            if isinstance(result, bytes):
                self._send(header | {"raw": True}, [result])
            else:
                self._send(header, [] if result is None else [packed(result)])

    def whole(self) -> Json:
        with self._lock:
            return {"version": FORMAT_VERSION, "number": self.number, "state": self.state}
