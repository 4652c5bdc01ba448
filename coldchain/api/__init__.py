"""The only way up from the core: what the public face takes from the three packages above it."""

from importlib.util import find_spec
from pathlib import Path

for _name in ("trace_adapters", "generators", "pipeline"):
    _spec = find_spec(_name)
    _found = Path(_spec.origin or _name) if _spec else None
    if _found and _found.resolve() != (Path(__file__).parents[2] / _name / "__init__.py").resolve():
        raise ImportError(f"Your own {_found} hides coldchain's `{_name}` package. Rename it.", name="coldchain")
