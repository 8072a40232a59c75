"""Runs a page's examples in the current folder, in the order given: python -P tests/pages.py PAGE

An `output` block must match what the example before it prints. With --write, those blocks are written afresh.
It needs only the standard library, so any environment that has gainwise can run it.
"""

import contextlib
import io
import re
import socket
import subprocess
import sys
import textwrap
import warnings
from pathlib import Path

BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
SHOWN = re.compile(BLOCK.pattern + r"\n(?:\n```output\n(.*?)^```\n)?", BLOCK.flags)
FIGURE = re.compile(r"-?\d[\d,]*(?:\.\d+)?(?:e-\d+)?")
FINGERPRINT = re.compile(r"\b[0-9a-f]{12}\b|\N{BOX DRAWINGS LIGHT HORIZONTAL}+")
# These install packages.
NOT_RUN = re.compile(r"(make|pip) ")
# Any other command is refused, so that no page can make a test change the machine.
RUN = re.compile(r"(gainwise|cat|printf|test|export|(python|sh) examples/\S+|curl http://127\.0\.0\.1:8000/\S*)(\s|$)")
QUOTED = re.compile(r"""'[^']*'|"[^"]*"|#.*""")
# A block's server runs in the background until the block ends, and curl waits for it.
SERVING = """
gainwise() {
    if [[ $1 == serve ]]; then
        env gainwise "$@" &
        trap "kill $!; wait" EXIT
    else
        env gainwise "$@"
    fi
}
curl() { env curl --disable --noproxy '*' --fail-with-body --retry 120 --retry-delay 1 --retry-connrefused "$@"; }
"""


def blocks(page):
    return BLOCK.findall(page.read_text(encoding="utf-8"))


def script(code):
    """What bash is given for a block."""
    lines = [line for line in code.replace("\\\n", " ").splitlines() if not NOT_RUN.match(line)]
    for line in lines:
        for command in map(str.strip, re.split(r"[|&;]", QUOTED.sub("", line))):
            if command and not RUN.match(command):
                raise ValueError(f"A test does not run {command!r}. Put it in a text block.")
    code = "\n".join(lines)
    if not re.search("^(gainwise serve|curl) ", code, re.MULTILINE):
        return code
    if not re.search("^gainwise serve .*--port 8000", code, re.MULTILINE):
        raise ValueError("A block that uses the service must start it, with --port 8000.")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    code = re.sub(r"(--port |127\.0\.0\.1:)8000", rf"\g<1>{port}", code)
    return SERVING + re.sub(r"--host \S+", "--host 127.0.0.1", code)


def agrees(shown, printed):
    """The words must be the same. Figures may differ a little, as they do between processors and libraries."""
    texts = [FINGERPRINT.sub("", text) for text in (shown, printed)]
    if FIGURE.sub("#", texts[0]).split() != FIGURE.sub("#", texts[1]).split():
        return False
    old, new = ([float(x.replace(",", "")) for x in FIGURE.findall(text)] for text in texts)
    # A figure near zero, such as the end of an interval, is held to the size of the one before it.
    return all(
        abs(a - b) <= 0.05 * max(abs(a), abs(b), abs(before)) for a, b, before in zip(old, new, [0, *old], strict=False)
    )


def wrapped(printed):
    """Tables keep their lines."""
    lines = printed.splitlines()
    return "".join(
        (x if "  " in x or " " not in x else textwrap.fill(x, 88, break_on_hyphens=False)) + "\n" for x in lines
    )


def run(language, code, names):
    print(code, file=sys.stderr, flush=True)
    if language == "sh":
        command = ["bash", "-euo", "pipefail", "-c", script(code)]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout
    with contextlib.redirect_stdout(io.StringIO()) as out:
        exec(code, names)
    return out.getvalue()


def main():
    warnings.simplefilter("error")
    page, names, write = Path(sys.argv[1]), {}, "--write" in sys.argv

    def checked(found):
        language, code, shown = found.groups()
        printed = run(language, code, names)
        if shown is None:
            return found[0]
        if not (write or agrees(shown, printed)):
            raise SystemExit(f"The page shows:\n{shown}\nbut the example printed:\n{printed}\nRun: make outputs")
        return f"```{language}\n{code}```\n\n```output\n{wrapped(printed)}```\n"

    text = SHOWN.sub(checked, page.read_text(encoding="utf-8"))
    if write:
        page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
