"""Where the `veduta` command and `python -m veduta` start."""

import signal


def main() -> None:
    # There is nothing to clean up yet, so Ctrl-C may end the process at once, with no traceback.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    from veduta import cli

    cli.main()


if __name__ == "__main__":
    main()
