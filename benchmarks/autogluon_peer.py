"""AutoGluon's probabilities for one task, in an environment of its own: python autogluon_peer.py FOLDER

It reads train.parquet and test.parquet there, and writes peer.npz. The settings are those of the recorded peer.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas
from autogluon.tabular import TabularPredictor

folder = Path(sys.argv[1])
train, test = (pandas.read_parquet(folder / f"{name}.parquet") for name in ("train", "test"))
members = {
    "GBM": [{}, {"extra_trees": True, "ag_args": {"name_suffix": "XT"}}],
    "CAT": {"ag_args_fit": {"max_time_limit": 40}},
    "RF": {},
    "XT": {},
    "LR": {},
}
with tempfile.TemporaryDirectory() as scratch:
    start = time.perf_counter()
    predictor = TabularPredictor("truth", eval_metric="log_loss", path=scratch, verbosity=0)
    in_turn = {"fold_fitting_strategy": "sequential_local"}
    predictor.fit(train, hyperparameters=members, num_bag_folds=5, num_cpus=1, ag_args_ensemble=in_turn)
    seconds = time.perf_counter() - start
    by_member = {name: x.sort_index(axis=1).to_numpy() for name, x in predictor.predict_proba_multi(test).items()}
    blend = predictor.predict_proba(test).sort_index(axis=1).to_numpy()
np.savez(folder / "peer.npz", seconds=seconds, blend=blend, **by_member)
