from dataclasses import replace

import numpy as np
import pytest

from gainwise._data.table import open_table
from gainwise._fit.importance import column_importance
from gainwise._models.binning.bins import Bins
from gainwise._models.sample import NumberFeature, Sample, TextFeature, read_feature
from tests.rules.handmade import COLUMNS, random_model, scorecard
from tests.support import loans


def sample_of(*features, weights=None):
    return Sample(features, np.zeros(len(features[0].values), dtype=np.int16), 2, weights)


def loan_sample(rows):
    cases = open_table(loans(rows)).read()
    return sample_of(*(read_feature(cases, bins.name, bins.kind) for bins in reversed(COLUMNS)))


def test_importance_and_effects_worked_by_hand():
    model = scorecard(
        (Bins("town", "text", categories=("a", "b", "c", "d")), [0, 0, 0.1, -0.1, 1, -1]),
        (Bins("visits", "number", edges=(0.5, 1.5, 3.5)), [0, 4, -1, 0, 1, 2]),
    )
    visits = np.repeat([0, 1, 2, 3, 8, 9, np.nan], [40, 20, 10, 10, 5, 5, 10])
    town = TextFeature("town", ("a", "b", "c", "d"), np.repeat([1, 2, 3, 4], [45, 45, 5, 5]))
    first, second = column_importance(model, sample_of(town, NumberFeature("visits", "number", visits)))
    assert (first.column, first.evidence) == ("visits", pytest.approx(0.4 + 0.2 + 0.2 + 0.4))
    assert [effect.values for effect in first.effects] == ["0", "1", "2 to 3", "4 and up", "missing"]
    assert [effect.share for effect in first.effects] == pytest.approx([0.4, 0.2, 0.2, 0.1, 0.1])
    assert first.effects[-1].evidence == pytest.approx((-2, 2))
    assert second.evidence == pytest.approx(0.19)
    assert [effect.values for effect in second.effects] == ["a", "b", "any other"]


@pytest.mark.parametrize("rows", [25, 300, 30_000])
def test_row_order_changes_nothing_and_no_effect_is_of_a_few_cases(rows):
    model, sample = random_model(), loan_sample(rows)
    found = column_importance(model, sample)
    assert found == column_importance(model, sample.take(np.random.default_rng(0).permutation(rows)))
    assert min(effect.share for entry in found for effect in entry.effects) >= 10 / rows - 1e-12


def test_a_large_sample_of_few_distinct_rows_keeps_their_shares():
    random = np.random.default_rng(0)
    flags = [NumberFeature(name, "boolean", (random.random(200_000) < 0.2).astype(float)) for name in "ab"]
    model = scorecard(*((Bins(name, "boolean", edges=(0.5,)), [0, 0, 0, 1]) for name in "ab"))
    found = {entry.column: entry.evidence for entry in column_importance(model, sample_of(*flags))}
    assert found == pytest.approx({flag.name: flag.values.mean() for flag in flags}, abs=3e-4)


def test_weights_count_like_repeated_rows():
    model, sample = random_model(), loan_sample(400)
    weights = np.random.default_rng(0).integers(1, 4, 400)
    weighted = column_importance(model, replace(sample, weights=weights * 0.01))
    repeated = column_importance(model, sample.take(np.repeat(np.arange(400), weights)))
    assert [entry.evidence for entry in weighted] == pytest.approx([entry.evidence for entry in repeated])


def test_fine_bins_are_joined_into_tenths():
    edges = tuple(np.arange(1, 200) / 200)
    model = scorecard((Bins("x", "number", edges=edges), [0, 0, *np.linspace(-1, 1, 200)]))
    (found,) = column_importance(model, sample_of(NumberFeature("x", "number", (np.arange(2000) + 0.5) / 2000)))
    assert [effect.share for effect in found.effects] == pytest.approx([0.1] * 10)
    assert np.diff([effect.evidence[1] for effect in found.effects]).min() > 0
