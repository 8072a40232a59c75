"""Setting the workbench up from what the command was given."""

from pathlib import Path

import gainwise as gw
from gainwise._app.examples import EXAMPLES
from gainwise._app.guard import Guard
from gainwise._app.routes import create_app
from gainwise._app.settings import CaseFile
from gainwise._app.workbench import Workbench
from gainwise._base.errors import listed, quoted
from gainwise._base.refusals import accepted


def guarded_app(folder: Path, port: int, cases: str | None, rule: str | None, example: str | None) -> Guard:
    if example is not None and (cases or rule or example not in EXAMPLES):
        raise gw.InputError(f"--example takes the place of CASES and --rule, and is one of {listed(EXAMPLES)}.")
    if cases is not None and not Path(cases).is_file():
        raise gw.InputError(f"{quoted(cases)} is not a file. Check the path, or choose the file on the page.")
    work = Workbench(folder)
    if cases is not None:
        work.open_cases(CaseFile(Path(cases)))
    work.settings.accept = [*accepted()]
    if rule is not None:
        work.open_rule(Path(rule), gw.load(rule))
    if example is not None:
        work.open_example(example)
    return Guard(create_app(work), port)
