"""Runs a program that depends on this crate and on a copy with another version number.

Then checks that copy against the oldest dependencies that its manifest accepts.
"""

import os
import re
import shutil

from common import PROGRAMS, ROOT, artifacts, empty_folder, run

folder = empty_folder("versions")
copy, program = folder / "copy", folder / "program"

for part in "src", "asm":
    shutil.copytree(ROOT / part, copy / part)
# The library alone: its package and dependencies, with what they inherit.
tables = re.split(r"(?m)^(?=\[)", (ROOT / "Cargo.toml").read_text())
unwanted = re.compile(r"\[(\[|workspace\]|.*dev-dependencies\])")
manifest = "".join(table for table in tables if not unwanted.match(table))
(copy / "Cargo.toml").write_text(re.sub(r'(?m)^version = .*', 'version = "0.0.0"', manifest))

program.mkdir()
shutil.copy(ROOT / "Cargo.lock", program)
(program / "Cargo.toml").write_text(f"""
    [package]
    name = "two-versions"
    edition = "2024"
    [[bin]]
    name = "two-versions"
    path = "{PROGRAMS / "two_versions.rs"}"
    [dependencies]
    old = {{ package = "fibers-std", path = "../copy" }}
    new = {{ package = "fibers-std", path = "{ROOT}" }}
    libc = "0.2"
    [profile.release]
    lto = "fat"
    [workspace]""")

for profile in "dev", "release":
    executable = artifacts("build", "--profile", profile, cwd=program)[-1]["executable"]
    print(f"{profile}: {run(executable, timeout=60)}", end="")

unstable = os.environ | {"RUSTC_BOOTSTRAP": "1"}
run("cargo", "generate-lockfile", "-q", "-Zdirect-minimal-versions", cwd=copy, env=unstable)
artifacts("check", "--locked", "--all-features", cwd=copy)
print("the oldest dependencies are enough")
