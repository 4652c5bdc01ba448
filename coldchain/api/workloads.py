from generators.fidelity import fidelity
from generators.generation import generate, remake

__all__ = ["fidelity", "generate", "remake"]
