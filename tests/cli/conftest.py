from cli.harness import cli

__all__ = ["cli"]
