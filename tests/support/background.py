"""A thread that runs for as long as a block does."""
import contextlib
import threading


@contextlib.contextmanager
def in_background(function, *args):
    """`function` takes an Event first, and returns once that is set."""
    done = threading.Event()
    thread = threading.Thread(target=function, args=[done, *args])
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
