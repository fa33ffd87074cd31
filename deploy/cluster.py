"""`make cluster`: Valkey, SeaweedFS and workers on loopback, without Docker, until Ctrl-C."""

import argparse
import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from deploy.servers import BUCKET, SeaweedFS, Valkey


@contextlib.contextmanager
def servers(folder: Path) -> Iterator[dict[str, str]]:
    """Run both servers, and yield the environment that points Veduta at them."""
    valkey, seaweed = Valkey(folder / "valkey"), SeaweedFS(folder / "seaweedfs")
    with contextlib.ExitStack() as stack:
        for server in (valkey, seaweed):
            # SeaweedFS writes through, and would wait minutes for its own idle connections.
            stack.callback(server.stop, grace_s=3)
            server.start()
        yield seaweed.environment | {
            "VEDUTA_STORE": f"s3://{BUCKET}/store",
            "VEDUTA_BROKER": valkey.url,
        }


@contextlib.contextmanager
def worker(
    environment: dict[str, str], log: Path, *options: str
) -> Iterator[subprocess.Popen[bytes]]:
    """Run `veduta worker` with these options."""
    with log.open("ab") as output:
        process = subprocess.Popen(
            [sys.executable, "-m", "veduta", "worker", *options],
            env=os.environ | environment,
            stdout=output,
            stderr=output,
            process_group=0,
        )
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


def serve(folder: Path, workers: int) -> None:
    with servers(folder) as environment, contextlib.ExitStack() as stack:
        for number in range(1, workers + 1):
            stack.enter_context(worker(environment, folder / f"worker-{number}.log", "--jobs", "1"))
        exports = "".join(f"export {name}={value}\n" for name, value in environment.items())
        settings = folder / "env"
        settings.touch(0o600)
        settings.write_text(exports)
        stack.callback(settings.unlink)
        print(exports, end="", flush=True)
        print(
            f"# Valkey, SeaweedFS and {workers} workers are up, with data and logs in {folder}."
            f"\n# In another shell, paste the lines above or run: source {settings}"
            "\n# Ctrl-C stops them. The data is kept for the next start.",
            flush=True,
        )
        signal.pause()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path(".cluster"))
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, _stop_once)
    try:
        with FileLock(arguments.folder / "lock", blocking=False):
            serve(arguments.folder, arguments.workers)
    except Timeout:
        sys.exit(f"a cluster is already running in {arguments.folder}")
    except KeyboardInterrupt:
        print("# Stopped.")


def _stop_once(number: int, frame: object) -> None:
    """`make` passes a signal on, so it comes twice; the second must not cut the stop short."""
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.SIG_IGN)
    raise KeyboardInterrupt


if __name__ == "__main__":
    main()
