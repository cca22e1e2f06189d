"""Child processes that never outlive their parent."""

import multiprocessing
import os
import threading


def exit_with_parent() -> None:
    """End this process as soon as the one that started it ends, even by `kill -9`."""
    parent = multiprocessing.parent_process()
    if parent is None:
        return

    def watch() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
