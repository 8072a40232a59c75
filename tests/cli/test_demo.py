import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support import ROOT


def test_the_demo_tells_a_rules_life(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    command = ["sh", "examples/demo.sh"]
    told = subprocess.check_output(command, cwd=tmp_path, env=environment, stderr=subprocess.STDOUT, text=True)
    places = [told.index(text) for text in ('beats "today"', "reason_2", "alarm on 7,200", "Revised from the rule")]
    assert places == sorted(places)
    assert "No alarm" not in told
    assert "has no wording" not in told
