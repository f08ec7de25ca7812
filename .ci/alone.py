"""usage: alone.py BUILD; checks that each file of the libraries and tests compiles alone.

BUILD is a unity build with clang. A unit hides a missing include, because an earlier file has made
up for it. Most of a file's time goes to spool's common headers, so those are precompiled, and given
only to files that include them.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Each includes those after it.
COMMON_HEADERS = [
    ROOT / "tests/support.hpp",
    ROOT / "autograd/include/spool/autograd.hpp",
    ROOT / "autograd/include/spool/autograd/tensor.hpp",
    ROOT / "autograd/include/spool/autograd/error.hpp",
]
LIBRARIES = tuple(f"{ROOT}/{name}/" for name in ("autograd", "nn", "data"))
TESTS = f"{ROOT}/tests/"

Command = tuple[str, ...]


def united_files(build: Path) -> dict[str, Command]:
    """Each source that shares a unit, with its compiler and flags."""
    files: dict[str, Command] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        unit = Path(entry["file"])
        if unit.parent.name != "Unity":
            continue
        words = shlex.split(entry["command"])
        sources = re.findall(r'#include "(.*)"', unit.read_text())
        for source in sources if len(sources) > 1 else []:
            path = os.path.realpath(source)
            if path.startswith((*LIBRARIES, TESTS)):
                files.setdefault(path, tuple(words[: words.index("-o")]))
    return files


def common_header(source: str, command: Command) -> Path | None:
    listing = subprocess.run([*command, "-MM", source], capture_output=True, text=True).stdout
    return next((header for header in COMMON_HEADERS if str(header) in listing), None)


def precompile(need: tuple[Command, Path], out: Path) -> None:
    command, header = need
    stub = out.with_suffix(".hpp")
    stub.write_text(f'#include "{header}"\n')
    flags = ["-fpch-instantiate-templates", "-x", "c++-header"]
    subprocess.run([*command, *flags, stub, "-o", out], check=True)


def main() -> None:
    files = united_files(Path(sys.argv[1]))
    if not files:
        sys.exit(f"{sys.argv[1]} is not a unity build")
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        headers = dict(zip(files, pool.map(common_header, files, files.values()), strict=True))
        needs = [(files[source], header) for source, header in headers.items() if header]
        shared = {need for need in needs if needs.count(need) > 2}
        built = {need: Path(folder, f"{i}.pch") for i, need in enumerate(shared)}
        list(pool.map(precompile, built, built.values()))

        def compiles(source: str) -> bool:
            command, header = files[source], headers[source]
            pch = built.get((command, header)) if header else None
            flags = ["-include-pch", str(pch)] if pch else []
            if source.startswith(LIBRARIES):
                # What only the linker would find: a template that another file defines.
                flags.append("-Wundefined-func-template")
            return subprocess.run([*command, "-fsyntax-only", *flags, source]).returncode == 0

        results = zip(files, pool.map(compiles, files), strict=True)
        failed = [source for source, passed in results if not passed]
    if failed:
        sys.exit("These do not compile alone:\n" + "\n".join(failed))
    print(f"{len(files)} files compile alone")


if __name__ == "__main__":
    main()
