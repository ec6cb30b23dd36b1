"""Makes Xishu's threads known to threadpoolctl, if and when the program imports that."""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

from xishu import _core

_NAME = "threadpoolctl"


def _register(threadpoolctl: ModuleType) -> None:
    if not hasattr(threadpoolctl, "register"):  # It came with version 3.2.
        return

    class Controller(threadpoolctl.LibController):  # type: ignore[name-defined,misc]
        user_api = "openmp"  # Xishu follows OpenMP's setting wherever there is one.
        internal_api = "xishu"
        filename_prefixes = ("_core.",)
        check_symbols = ("xishu_has_threads",)

        def get_num_threads(self) -> int:
            return _core.get_thread_limit()

        def set_num_threads(self, count: int) -> None:
            _core.set_thread_limit(count)

        def get_version(self) -> str:
            return _core.version()

    threadpoolctl.register(Controller)


class _Finder:
    """Lets the other finders find threadpoolctl, and has its loader register Xishu at the end."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != _NAME:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_register(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == _NAME:  # A loader may serve several modules.
                    _register(module)

            spec.loader.exec_module = execute_and_register  # type: ignore[method-assign]
        return spec


def register_once_imported() -> None:
    """Importing it here would slow every start, and it changes the environment."""
    if module := sys.modules.get(_NAME):
        _register(module)
    else:
        sys.meta_path.insert(0, _Finder())
