import pytest

from tests.defaults.books import CLINIC, LENDER


@pytest.fixture(params=[LENDER, CLINIC], ids=["lender", "clinic"])
def it(request):
    return request.param
