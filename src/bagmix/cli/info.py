"""bagmix info"""

from bagmix.cli.console import write


def info() -> None:
    """Show the version, the instruction set and the threads."""
    from bagmix.runtime import machine

    facts = machine.info()
    write(f"bagmix {facts['version']}\n")
    write(f"Instruction set: {facts['simd']} (available: {', '.join(facts['simd_available'])})\n")
    write(f"Threads: {facts['threads']} ({'OpenMP' if facts['openmp'] else 'built without OpenMP'})\n")
