"""The `coldchain` command."""

import sys


def main() -> None:
    try:
        from coldchain.api.command import run_command

        run_command()
    except ImportError as error:
        if error.name != "coldchain":  # ours name a hidden package or a stale engine
            raise
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
