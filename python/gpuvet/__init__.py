"""Runs gpuvet, and reads its results. See docs/python.md."""

__all__ = [
    "Error",
    "Finding",
    "InputError",
    "Results",
    "check",
    "get_sys_cards",
    "load",
    "run_benchmark",
    "run_suite",
]

# A wheel's `gpuvet` command imports this package each time, so nothing else is imported before it is used.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._commands import check, get_sys_cards, run_benchmark, run_suite
    from ._program import Error, InputError
    from ._results import Finding, Results, load
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from . import _commands, _program, _results

        return (vars(_program) | vars(_results) | vars(_commands))[name]

    def __dir__():
        return __all__
