"""bagmix info"""


def info() -> None:
    """Show the version, the instruction set and the threads."""
    from bagmix.runtime import machine

    facts = machine.info()
    print(f"bagmix {facts['version']}")
    print(f"Instruction set: {facts['simd']} (available: {', '.join(facts['simd_available'])})")
    print(f"Threads: {facts['threads']} ({'OpenMP' if facts['openmp'] else 'built without OpenMP'})")
