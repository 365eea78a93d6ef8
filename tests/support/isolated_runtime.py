"""ONNX Runtime in a process of its own, since a malformed node can crash it, hang it or fill the memory."""

import multiprocessing

_SECONDS = 10
_worker = None


def _serve(pipe):
    import os
    import resource

    from support.running import session

    resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    pipe.send(None)
    while True:
        proto, feeds = pipe.recv()
        try:
            pipe.send(session(proto).run(None, feeds))
        except Exception as error:  # its errors share no narrower base
            pipe.send(str(error))


def run(proto, feeds):
    """The outputs in a list, or a text that says why there are none."""
    global _worker
    if _worker is None:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs,), daemon=True)
        process.start()
        theirs.close()
        ours.recv()
        _worker = process, ours
    process, pipe = _worker
    try:
        pipe.send((proto, feeds))
        if pipe.poll(_SECONDS):
            return pipe.recv()
    except (EOFError, OSError):
        pass
    process.kill()
    process.join()
    _worker = None
    return "It crashed or hung."
