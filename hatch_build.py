"""Compiles cluspr_es/kernels, in place, whenever the package is built."""

import os

from Cython.Build import cythonize
from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from setuptools import Distribution

DIRECTIVES = {
    "cdivision": True,
    "infer_types": True,
    "initializedcheck": False,
    "show_performance_hints": False,
    "wraparound": False,
}


class Kernels(BuildHookInterface):
    def initialize(self, version, build_data):
        modules = cythonize("cluspr_es/kernels/[!_]*.py", build_dir="build", compiler_directives=DIRECTIVES)
        for module in modules:
            module.extra_compile_args = ["-g0", "-O3"]
        build = Distribution({"ext_modules": modules, "packages": []}).get_command_obj("build_ext")
        build.inplace, build.parallel = True, os.cpu_count()
        build.ensure_finalized()
        build.run()
        build_data |= {"pure_python": False, "infer_tag": True}
