"""The `Mapper` that runs per-column work in threads and shows its progress."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from numbers import Integral
from threading import Lock, get_ident
from time import monotonic
from typing import Any

from threadpoolctl import ThreadpoolController

from cellfill.learners.contract import Mapper

_QUIET_SECONDS = 0.5  # work that ends sooner shows no bar


@contextmanager
def workers(n_jobs: int | None, progress: bool | None) -> Iterator[Mapper]:
    """Inside, the mapper's `n_jobs` threads are the only ones at work. Thread settings are put back afterwards."""
    threads, caller = _threads(n_jobs), get_ident()
    with ExitStack() as stack:
        stack.enter_context(_ONE_BLAS_THREAD.held())
        stack.enter_context(_one_openmp_thread())
        run: Any = map
        if threads > 1:
            pool = ThreadPoolExecutor(threads, initializer=_one_openmp_thread)
            stack.callback(pool.shutdown, cancel_futures=True)
            run = pool.map
        if progress is None:
            progress = (sys.stderr is not None and sys.stderr.isatty()) or "ipykernel" in sys.modules
        bar = _Bar(stack) if progress else None

        def mapper(function: Callable[[Any], Any], items: Iterable[Any]) -> Iterable[Any]:
            if get_ident() != caller:  # a task that waited on the pool's other tasks could wait for ever
                return map(function, items)
            items = list(items)
            results = (run if len(items) > 1 else map)(function, items)
            return bar.track(results, len(items)) if bar else results

        yield mapper


def _threads(n_jobs: int | None) -> int:
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None, a number of threads, or -1 for every core, not {n_jobs!r}.")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return n_jobs if n_jobs > 0 else max(cores + 1 + n_jobs, 1)


@cache
def _libraries(api: str, modules: int) -> ThreadpoolController:
    """Finding thread pools takes milliseconds, so it is redone only when the number of imported `modules` changes."""
    return ThreadpoolController().select(user_api=api)


def _one_openmp_thread() -> Any:
    """OpenMP keeps its setting for each thread."""
    return _libraries("openmp", len(sys.modules)).limit(limits=1)


class _SharedLimit:
    """BLAS keeps one setting for the process, so of overlapping calls the first sets it and the last puts it back."""

    def __init__(self) -> None:
        self._lock, self._holders, self._undo = Lock(), 0, ExitStack()

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._undo.enter_context(_libraries("blas", len(sys.modules)).limit(limits=1))
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._undo.close()


_ONE_BLAS_THREAD = _SharedLimit()


class _Bar:
    def __init__(self, stack: ExitStack) -> None:
        self._stack, self._started, self._steps = stack, monotonic(), 0
        self._progress: Any = None

    def track(self, results: Iterable[Any], total: int) -> Iterator[Any]:
        self._steps += 1
        for done, result in enumerate(results, 1):
            if self._progress is None and monotonic() - self._started >= _QUIET_SECONDS:
                from rich.console import Console
                from rich.progress import Progress

                progress = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
                self._progress = self._stack.enter_context(progress)
                self._task = progress.add_task("")
            if self._progress is not None:
                self._progress.update(self._task, description=f"Step {self._steps}", completed=done, total=total)
            yield result
