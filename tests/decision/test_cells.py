from itertools import product

import numpy as np
import pytest

from gainwise._optimize import cell_search
from gainwise._optimize.programme import Programme


@pytest.mark.parametrize("beam", [20_000, 300])
@pytest.mark.parametrize("seed", range(8))
def test_the_best_actions_for_cells_agree_with_enumeration(seed, beam, monkeypatch):
    monkeypatch.setattr(cell_search, "_BEAM", beam)
    random = np.random.default_rng(seed)
    gains, loads, bounds = random.normal(size=(8, 3)), random.normal(size=(2, 8, 3)), random.uniform(-6, 0, 2)
    every, each = np.array(list(product(range(3), repeat=8))), np.arange(8)
    allowed = (bounds >= loads[:, each, every].sum(axis=2).T).all(axis=1)
    programme = Programme(np.ones(8), gains, loads.transpose(1, 2, 0), np.zeros((8, 3, 0)), bounds, np.zeros(0))
    relaxed = programme.best()
    found = relaxed and cell_search.best_whole_actions(programme, relaxed)
    if not allowed.any():
        assert found is None
        return
    assert (loads[:, each, found].sum(axis=1) <= bounds).all()
    assert gains[each, found].sum() == pytest.approx(gains[each, every].sum(axis=1)[allowed].max())
