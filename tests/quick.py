"""`pytest --quick`, which `make test-quick` runs: the tests that work within one process.

Tests sort themselves. One is left out if it uses the browser or a session fixture, since those hold
the servers and the large stores, or if it has the marker `slow`. Any other is skipped at the point
where it starts a server or another Python process, or asks for a downloaded model.
"""

import subprocess
import sys

import pytest

_NO_MODELS = "no-models-in-quick-tests"
_CHEAP_SESSION_FIXTURES = {"tmp_path_factory", "isolated_environment", "quick_environment"}


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="no servers, browser or downloads")


@pytest.fixture(scope="session", autouse=True)
def quick_environment(request, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        if request.config.getoption("quick"):
            # Hide the models that this machine has, so that every machine runs the same tests.
            patch.setenv("VEDUTA_CACHE", str(tmp_path_factory.mktemp("cache")))
            patch.setenv("VEDUTA_MODEL_DIR", str(tmp_path_factory.mktemp(_NO_MODELS)))
            patch.setattr(subprocess, "Popen", _PopenUnlessPython)
            patch.setattr("deploy.servers.program", _skip)
            # Its child is started by another thread, from which a test cannot be skipped.
            patch.setattr("veduta_workers.execution.worker_process.WorkerProcess.__init__", _skip)
        yield


def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        config.hook.pytest_deselected(items=list(filter(_is_slow, items)))
        items[:] = [item for item in items if not _is_slow(item)]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and _NO_MODELS in str(call.excinfo and call.excinfo.value):
        report.outcome = "skipped"
        report.longrepr = (str(item.path), item.location[1], "needs a downloaded model")
    return report


def _is_slow(item):
    fixtures = (definitions[-1] for definitions in item._fixtureinfo.name2fixturedefs.values())
    return bool(item.get_closest_marker("slow") or "browser" in item.fixturenames) or any(
        fixture.scope == "session" and fixture.argname not in _CHEAP_SESSION_FIXTURES
        for fixture in fixtures
    )


def _skip(*arguments, **options):
    pytest.skip("starts another process")


class _PopenUnlessPython(subprocess.Popen):
    def __init__(self, args, *arguments, **options):
        if sys.executable in args:
            _skip()
        super().__init__(args, *arguments, **options)
