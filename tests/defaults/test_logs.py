import pytest

import gainwise as gw
from examples.make_sshd_log import Server


@pytest.mark.parametrize("rfc3339", [False, True])
def test_a_log_with_each_line_twice_counts_it_once(tmp_path, rfc3339):
    lines = list(Server(seed=3, addresses=20).lines(200, rfc3339=rfc3339))
    (tmp_path / "once").write_text("".join(lines))
    (tmp_path / "twice").write_text("".join(line * 2 for line in lines))
    once, twice = (gw.group(tmp_path / name, format="sshd") for name in ("once", "twice"))
    assert twice.equals(once)
