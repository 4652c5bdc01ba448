from pipeline.cli.main import run_command

__all__ = ["run_command"]
