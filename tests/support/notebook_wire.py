"""Stands at the browser's end of a view, with no browser: it keeps what is sent, and can send."""

import json
import time
import zlib

from onnxlens.widgets.view import View


def applied(old, patch):
    """As widgets/web/link/patches.ts does."""
    if patch == 0:
        return old
    kind, first, *rest = patch
    if kind == "{":
        kept = {key: value for key, value in old.items() if key not in rest[0]}
        return kept | {key: applied(old.get(key), each) for key, each in first.items()}
    if kind == "~":
        return old[:first] + rest[1] + old[rest[0] :]
    if kind == "=":
        return first
    return [before + each if kind == "+" else applied(before, each) for before, each in zip(old, first, strict=True)]


class Wire:
    def __init__(self, source):
        self.sizes, self.events, self.state, self.number = [], [], {}, 0
        self._answers, self._asked = {}, 0
        self.view = view = View(source)
        with view._turn():
            self.opening = len(json.dumps(view.get_state(), default=str))
            view.comm.send = self._take
            whole = self._exchange("hello")()
            self.state, self.number = whole["state"], whole["number"]
        self.settle()

    def _take(self, data=None, metadata=None, buffers=()):
        self.sizes.append(len(json.dumps(data)) + sum(map(len, buffers or ())))
        header = data.get("content", {})
        body = (buffers[0] if header.get("raw") else json.loads(zlib.decompress(buffers[0]))) if buffers else None
        if header.get("type") == "answer":
            self._answers[header["id"]] = body
        elif header.get("type") == "patch" and self.state:
            assert body["number"] == self.number + 1
            self.state, self.number = applied(self.state, body["patch"]), body["number"]
            self.events += body["events"]

    def _exchange(self, kind, /, data=None, **details):
        self._asked += 1
        name = f"test:{self._asked}"
        self.view._receive(None, {"type": kind, "id": name, "details": details}, [] if data is None else [data])
        return lambda: self._answers[name]

    def ask(self, kind, /, **details):
        answer = self._exchange(kind, **details)
        self.settle()
        return answer()

    def command(self, name):
        self.ask("command", name=name)

    def submit(self, slot, field, text=""):
        return self.ask("submit", slot=slot, form=self.state[slot]["id"], field=field, text=text)

    def press(self, slot, action):
        self.ask("press", slot=slot, form=self.state[slot]["id"], action=action)

    def settle(self):
        deadline = time.monotonic() + 120
        while True:
            session = self.view._session
            with session.bench.document.index.lock:
                jobs = session.bench.jobs.active or self.view._sessions.workspace.jobs.active
                if not jobs and session.dispatcher.idle and session is self.view._session:
                    return
            assert time.monotonic() < deadline
            time.sleep(0.005)

    def bytes_for(self, action):
        """All that goes to the browser because of an action."""
        self.settle()
        before = len(self.sizes)
        action()
        self.settle()
        return sum(self.sizes[before:])

    @property
    def bench(self):
        return self.view._session.bench

    @property
    def notices(self):
        return [event["text"] + event["details"] for event in self.events if event["kind"] == "notice"]
