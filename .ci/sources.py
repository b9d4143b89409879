"""Reads the tree's sources for .ci/run. Run it from the root of the checkout.

sources.py layers             fail if an include points to a higher layer
sources.py snippets DIR       write each ```cpp block of the manual to a file in DIR
sources.py merge FILE...      print one translation unit that holds all the files
"""

import re
import sys
from pathlib import Path

# A folder may include itself and the rows above it.
LAYERS = [
    ["version.hpp"],
    ["core"],
    ["operators", "denoisers", "channels"],
    ["linear"],
    ["solvers", "evolution"],
    ["spectral_init", "learning", "detection", "convex"],
    ["recovery"],
    ["simulate", "backends", "recover.hpp"],
    ["recover_from_signs.hpp", "retrieve_phase.hpp"],
    ["oamp.hpp"],
]
INCLUDE = re.compile(r'^#include ([<"].+?[>"])', re.MULTILINE)


def layer_faults() -> list[str]:
    level = {name: row for row, names in enumerate(LAYERS) for name in names}
    root = Path("include/oamp")
    faults = []
    for header in sorted(root.rglob("*.hpp")):
        home = header.relative_to(root).parts[0]
        if home not in level:
            faults.append(f"{header}: {home} has no row in LAYERS of {__file__}")
            continue
        for include in INCLUDE.findall(header.read_text()):
            if include.startswith('"'):
                faults.append(f"{header}: write {include} as <oamp/...>")
            elif include.startswith("<oamp/"):
                target = include[1:-1].split("/")[1]
                if target != home and level.get(target, len(LAYERS)) >= level[home]:
                    faults.append(f"{header}: {include} is not in a lower layer")
                elif target == "backends" != home:
                    faults.append(f"{header}: {include} is opt-in")
    return faults


def write_snippets(folder: Path) -> None:
    for page in [*Path().glob("README.md"), *Path("docs").rglob("*.md")]:
        text = page.read_text()
        for block in re.finditer(r"^ *```(?:cpp|c\+\+)\n(.*?)^ *```", text, re.M | re.S):
            line = text.count("\n", 0, block.start(1)) + 1
            snippet = folder / f"{page.stem}_{line}.cpp"
            snippet.write_text(f'#line {line} "{page}"\n{block[1]}')


def merged_unit(files: list[Path]) -> str:
    """Eigen's templates are then instantiated once, and not once for each file.

    Headers come first, so that each file can have a namespace, and a main, of its own. A file that
    adds to a library's namespace stays outside.
    """
    headers: dict[str, None] = {}
    bodies = []
    for number, file in enumerate(files):
        text = file.read_text()
        body = f'#include "{file.resolve()}"  // NOLINT(bugprone-suspicious-include)'
        if not re.search(r"^namespace (oamp|Eigen|Catch|std)\b|^#define", text, re.MULTILINE):
            for include in INCLUDE.findall(text):
                beside = file.parent / include[1:-1]
                headers[f'"{beside.resolve()}"' if beside.is_file() else include] = None
            body = f"namespace file_{number} {{\n{body}\n}}"
        bodies.append(body)
    return "\n".join([*(f"#include {header}" for header in headers), *bodies])


def main() -> None:
    match sys.argv[1:]:
        case ["layers"]:
            sys.exit("\n".join(layer_faults()) or 0)
        case ["snippets", folder]:
            write_snippets(Path(folder))
        case ["merge", *files]:
            print(merged_unit([Path(file) for file in files]))
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
