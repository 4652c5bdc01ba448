"""Compiles each module that has a .pxd file beside it. Without a C compiler they stay plain Python."""

import os
import runpy
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import BaseError, CCompilerError

binaries = runpy.run_path("coldchain/binaries.py")
SHARED_RUNTIME = "coldchain._cython_runtime"
CHECKS_BOUNDS = bool(os.environ.get("COLDCHAIN_BOUNDSCHECK"))
DIRECTIVES = {
    "language_level": 3,
    "annotation_typing": False,  # annotations are for mypy; the C types are in the .pxd files
    "infer_types": True,
    "boundscheck": CHECKS_BOUNDS,
    "wraparound": False,
    "initializedcheck": False,
    "cdivision": True,
    "cpow": True,
    "auto_pickle": False,
}
OPTIMIZATION = "-O0" if CHECKS_BOUNDS else "-O3"  # that build only runs small tests, so compiling is most of its time
FLAGS = [] if sys.platform == "win32" else [OPTIMIZATION, "-g0", "-fno-wrapv", "-ffp-contract=off"]


class BuildAllOrNothing(build_ext):
    """Compiled modules share C layouts, so a partial set would be worse than none."""

    def run(self):
        self.parallel = os.cpu_count()
        try:
            super().run()
        except (BaseError, CCompilerError) as error:
            self.warn(f"the engine was not compiled and will be slow: {error}")
            for extension in self.extensions:
                Path(self.get_ext_fullpath(extension.name)).unlink(missing_ok=True)
            self.extensions = []
        else:
            package = Path(self.get_ext_fullpath(SHARED_RUNTIME)).parent
            (package / binaries["STAMP"]).write_text(binaries["source_fingerprint"]())


sources = [header.with_suffix(".py") for header in sorted(Path("coldchain").rglob("*.pxd"))]
extensions = [Extension(".".join(s.with_suffix("").parts), [s.as_posix()], extra_compile_args=FLAGS) for s in sources]
extensions.append(Extension(SHARED_RUNTIME, ["build/cython/_cython_runtime.c"], extra_compile_args=FLAGS))
Path("build/cython").mkdir(parents=True, exist_ok=True)
setup(
    cmdclass={"build_ext": BuildAllOrNothing},
    ext_modules=cythonize(
        extensions,
        build_dir="build/cython",
        compiler_directives=DIRECTIVES,
        shared_utility_qualified_name=SHARED_RUNTIME,
        quiet=True,
        nthreads=os.cpu_count() if sys.platform == "linux" else 0,  # elsewhere, workers would run this file again
    ),
)
