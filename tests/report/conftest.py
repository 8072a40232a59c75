import pytest

import gainwise as gw
from tests.report.reading import Reading


@pytest.fixture
def page(tmp_path):
    def read(result):
        gw.report(result, tmp_path / "report.html")
        return Reading((tmp_path / "report.html").read_text(encoding="utf-8"))

    return read
