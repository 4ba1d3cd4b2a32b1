"""The `gsmixed` command. Heavy libraries are imported inside the commands, so that help is instant."""

import io
import os
import sys

from gsmixed.errors import InputError


def main() -> None:
    status = 0
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        from gsmixed.cli.commands import app  # here, so that Ctrl-C is caught while it loads

        app(prog_name="gsmixed")
    except InputError as error:
        status = _fail(str(error))
    except KeyboardInterrupt:
        status = 130
    except MemoryError:
        status = _fail("There is not enough memory. Use fewer genes, sets or terms.")
    except SystemExit as ending:
        status = int(ending.code or 0)
    if status == 130:
        print("gsmixed: Interrupted.", file=sys.stderr)
    # Files are closed by now. Unloading JAX, or waiting for a kernel after Ctrl-C, would take seconds.
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(status)


def _fail(message: str) -> int:
    print("gsmixed:", "".join(character if character.isprintable() else " " for character in message), file=sys.stderr)
    return 1
