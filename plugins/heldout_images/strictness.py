"""Keep Pillow strict where the host has set LOAD_TRUNCATED_IMAGES, as training scripts often do."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_LOCK = threading.Lock()


class _AllowedElsewhere:
    """Stands in for Pillow's one global setting, so that the host's own threads see no change."""

    def __init__(self, setting: Any) -> None:
        self.setting, self.strict_threads = setting, set[int]()

    def __bool__(self) -> bool:
        return threading.get_ident() not in self.strict_threads


@contextmanager
def refusing_cut_files() -> Iterator[None]:
    from PIL import ImageFile

    module: Any = ImageFile
    thread = threading.get_ident()
    if not module.LOAD_TRUNCATED_IMAGES:
        yield
        return
    with _LOCK:
        if not isinstance(stand_in := module.LOAD_TRUNCATED_IMAGES, _AllowedElsewhere):
            stand_in = module.LOAD_TRUNCATED_IMAGES = _AllowedElsewhere(stand_in)
        stand_in.strict_threads.add(thread)
    try:
        yield
    finally:
        with _LOCK:
            stand_in.strict_threads.remove(thread)
            if not stand_in.strict_threads and module.LOAD_TRUNCATED_IMAGES is stand_in:
                module.LOAD_TRUNCATED_IMAGES = stand_in.setting
