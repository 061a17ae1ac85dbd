"""What a run's figures are for: the processor, covary's instruction set, and every version."""

import os
import subprocess
import tomllib
from pathlib import Path

import cpuinfo

from workers import HERE, python_of

# Each environment's packages, under the name of a library that runs in it.
PACKAGES = {
    "scikit-learn": ["numpy", "scipy", "scikit-learn", "GPy", "jax", "tinygp", "celerite2", "egobox"],
    "PyTorch": ["numpy", "scipy", "torch", "GPyTorch", "linear_operator", "BoTorch", "Optuna"],
}


def output(*command: str | Path) -> str:
    return subprocess.check_output(command, cwd=HERE, text=True).strip()


def version(library: str, package: str | None = None) -> str:
    """The version of a Python library, or of another package in its environment."""
    return output(python_of(library), "-c", f"from importlib.metadata import version; print(version({package or library!r}))")


def print_versions() -> None:
    cpu = cpuinfo.get_cpu_info()
    crates = {crate["name"]: crate["version"] for crate in tomllib.loads((HERE / "rust/Cargo.lock").read_text())["package"]}
    print(f"- {cpu['brand_raw']} (family {cpu.get('family')}, model {cpu.get('model')}), {os.cpu_count()} logical processors")
    print(f"- covary {crates['covary']} uses {output(HERE / 'target/release/instruction_set')}")
    print(f"- {output('rustc', '--version')}: gprx {crates['gprx']}")
    for library, packages in PACKAGES.items():
        print(f"- {output(python_of(library), '--version')}:", ", ".join(f"{package} {version(library, package)}" for package in packages))
    print(flush=True)
