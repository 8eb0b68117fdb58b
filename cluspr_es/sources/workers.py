"""Runs readers in child processes, so that one which hangs, crashes or swells costs only the file that it was on.

The children are fresh interpreters on pipes: they hold no key, never import the caller's script, and end when the
pipe closes, however the parent died. `multiprocessing` offers none of the three without conditions on the caller.

A flaw in a parser may give a file control of its child. So a reply is only data, of a shape that the parent names.
"""

import ctypes
import faulthandler
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import IO, Any

import msgspec

from cluspr_es.errors import ClusprError
from cluspr_es.sources.decoding import valid
from cluspr_es.sources.model import MAX_BYTES, MB, UnreadableError, reason

SECONDS = 300.0  # for one file or message
MEMORY_BYTES = 4096 * MB
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

_TIMED_OUT = 1  # the exit status that faulthandler's watchdog gives
_SET_PARENT_DEATH_SIGNAL = 1
_LONGEST_REPLY = 8 * MAX_BYTES  # a byte of a code page may take three in UTF-8
_RESULT, _FAILURE = b"r", b"f"
_watchdog: list[float] = []  # in a child, its seconds


class Workers:
    """Up to one child for each core, started when there is work for it."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(CORES)
        self._children = [_Child() for _ in range(CORES)]
        self._idle: queue.LifoQueue[_Child] = queue.LifoQueue()
        for child in self._children:
            self._idle.put(child)

    def submit(self, function: Callable[..., Any], calls: Sequence[tuple], shape: Any) -> Future[list[Any]]:
        """For each tuple of arguments, the result of `function` in that shape, or else an `UnreadableError`."""
        return self._threads.submit(self._run, function, calls, shape)

    def close(self) -> None:
        for child in self._children:
            child.close()
        self._threads.shutdown(cancel_futures=True)
        for child in self._children:
            child.reap()

    def _run(self, function: Callable[..., Any], calls: Sequence[tuple], shape: Any) -> list[Any]:
        child = self._idle.get()
        try:
            return [child.call(function, arguments, shape) for arguments in calls]
        finally:
            self._idle.put(child)


class _Child:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        self._closed = False

    def call(self, function: Callable[..., Any], arguments: tuple, shape: Any) -> Any:
        process = self._start()
        assert process.stdin and process.stdout
        try:
            pickle.dump((function, arguments, SECONDS), process.stdin)
            process.stdin.flush()
            return _receive(process.stdout, shape)
        except ValueError, RecursionError:
            process.kill()
            self.reap()
            return UnreadableError("its reader gave a malformed answer")
        except OSError, EOFError:
            if self.reap() == _TIMED_OUT:
                return UnreadableError(f"its reader did not finish in {SECONDS:g} seconds")
            return UnreadableError("its reader crashed, or passed the memory limit")

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._process:
                self._process.kill()

    def reap(self) -> int | None:
        process, self._process = self._process, None
        if process is None:
            return None
        with suppress(OSError):
            process.communicate()
        return process.wait()

    def _start(self) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._closed:
                raise ClusprError("reading was stopped")
            self._process = self._process or subprocess.Popen(
                [sys.executable, "-P", "-c", f"from {__name__} import serve; serve({MEMORY_BYTES})"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,  # a library's warnings may quote the document
                env=_environment(),
                start_new_session=True,  # Ctrl-C is for the parent
            )
            return self._process


def _receive(replies: IO[bytes], shape: Any) -> Any:
    """A reply is a mark, its size in eight bytes, and MessagePack."""
    if len(header := replies.read(9)) < 9:
        raise EOFError
    mark, size = header[:1], int.from_bytes(header[1:])
    if mark not in (_RESULT, _FAILURE) or size > _LONGEST_REPLY:
        raise ValueError
    if len(data := replies.read(size)) < size:
        raise EOFError
    if mark == _FAILURE:
        return UnreadableError(msgspec.msgpack.decode(data, type=str))
    return msgspec.msgpack.decode(data, type=shape)


def _environment() -> dict[str, str]:
    public = {name: value for name, value in os.environ.items() if not name.startswith("CLUSPR_")}
    return public | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)), "OPENBLAS_NUM_THREADS": "1"}


def keep_alive() -> None:
    """In a child, give the watchdog's time afresh: a long scan or mailbox has it for each page or message."""
    if _watchdog:
        faulthandler.dump_traceback_later(_watchdog[0], exit=True)


def serve(memory: int) -> None:
    """The child. Its watchdog needs no interpreter lock, so it also ends a reader that is stuck in native code."""
    _limit(memory)
    if sys.platform == "linux":  # `_listen` cannot run while a stuck reader holds the interpreter lock
        ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, ctypes.c_ulong(signal.SIGKILL))
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    requests: queue.SimpleQueue[tuple] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()
    while True:
        function, arguments, seconds = requests.get()
        _watchdog[:] = [seconds]
        keep_alive()
        try:
            mark, reply = _RESULT, msgspec.msgpack.encode(function(*arguments))
        except BaseException as error:  # a panic in a Rust library is not an Exception
            mark, reply = _FAILURE, msgspec.msgpack.encode(valid(reason(error)))
        faulthandler.cancel_dump_traceback_later()
        replies.writelines([mark, len(reply).to_bytes(8), reply])
        replies.flush()


def _listen(requests: queue.SimpleQueue[tuple]) -> None:
    try:
        while True:
            requests.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


def _limit(memory: int) -> None:
    """A core dump would put plaintext on disk. Windows has neither limit, and a lower one already set stays."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if not 0 <= resource.getrlimit(resource.RLIMIT_DATA)[0] < memory:
            resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
