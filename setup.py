"""Compiles each module that has a .pxd file beside it. Without a C compiler they stay plain Python."""

import os
import re
import runpy
import sys
from collections import Counter
from graphlib import TopologicalSorter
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


def joined_source(modules):
    """One module and its header from several. Each comes after those that it imports, and those imports go."""
    texts = {name: (header.with_suffix(".py").read_text(), header.read_text()) for name, header in modules.items()}
    inner_import = re.compile(rf"^from ({'|'.join(modules)}) c?import (?:\([^)]*\)|.*)\n", re.MULTILINE)
    needs = {name: inner_import.findall("".join(pair)) for name, pair in texts.items()}
    order = list(TopologicalSorter(needs).static_order())
    code, header = (inner_import.sub("", "".join(texts[name][part] for name in order)) for part in (0, 1))
    defined = Counter(re.findall(r"^(?:class |def )?(\w+)(?:\(|:| =|,)", code, re.MULTILINE))
    if defined.most_common(1)[0][1] > 1:
        raise SystemExit(f"Two of the simulator's compiled modules define {defined.most_common(1)[0][0]}. Rename one.")
    source = Path("build/joined", *binaries["JOINED"].split(".")).with_suffix(".py")
    source.parent.mkdir(parents=True, exist_ok=True)
    for path, text in ((source, code), (source.with_suffix(".pxd"), declared_once(header))):
        if not path.exists() or path.read_text() != text:
            path.write_text(text)
    return source


def declared_once(header):
    """Several modules declare the same constants."""
    constants = re.compile(r"^cdef (\w+) ([\w, ]+)\n", re.MULTILINE)
    kinds = {name: kind for kind, names in constants.findall(header) for name in names.split(", ")}
    return constants.sub("", header) + "".join(f"cdef {kind} {name}\n" for name, kind in kinds.items())


headers = [header for header in sorted(Path("coldchain").rglob("*.pxd")) if "simulator" not in header.parts]
sources = {".".join(header.with_suffix("").parts): header.with_suffix(".py") for header in headers}
sources = {binaries["JOINED"]: joined_source(binaries["joined_modules"]()), **sources}
extensions = [Extension(name, [source.as_posix()], extra_compile_args=FLAGS) for name, source in sources.items()]
extensions.append(Extension(SHARED_RUNTIME, ["build/cython/_cython_runtime.c"], extra_compile_args=FLAGS))
Path("build/cython").mkdir(parents=True, exist_ok=True)
setup(
    cmdclass={"build_ext": BuildAllOrNothing},
    ext_modules=cythonize(
        extensions,
        build_dir="build/cython",
        include_path=[".", "build/joined"],
        compiler_directives=DIRECTIVES,
        shared_utility_qualified_name=SHARED_RUNTIME,
        quiet=True,
        nthreads=os.cpu_count() if sys.platform == "linux" else 0,  # elsewhere, workers would run this file again
    ),
)
