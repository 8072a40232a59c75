"""Runs a page's examples in the current folder, in the order given: python -P tests/pages.py PAGE

It needs only the standard library, so any environment that has gainwise can run it.
"""

import re
import socket
import subprocess
import sys
import warnings
from pathlib import Path

BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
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


def main():
    warnings.simplefilter("error")
    names = {}
    for language, code in blocks(Path(sys.argv[1])):
        print(code, file=sys.stderr, flush=True)
        if language == "python":
            exec(code, names)
        else:
            subprocess.run(["bash", "-euo", "pipefail", "-c", script(code)], check=True)


if __name__ == "__main__":
    main()
