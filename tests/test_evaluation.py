from dataclasses import asdict
from itertools import groupby

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from stream_svdd.evaluation import Evaluator, evaluate

ROWS = st.lists(st.tuples(st.sampled_from([-2, 0, 0.5, 1, 1.5, 7]), st.booleans()), min_size=1, max_size=40)


@given(ROWS, st.integers(1, 7))
def test_a_stream_is_evaluated_alike_however_it_is_cut(rows, size):
    scores, labels = np.array([float(score) for score, _ in rows]), np.array([label for _, label in rows])
    evaluator = Evaluator()
    for start in range(0, len(rows), size):
        evaluator.add(scores[start : start + size], labels[start : start + size])
    result = evaluator.result()
    assert asdict(result) == asdict(evaluate(scores, labels))

    episodes = [[score > 1 for score, _ in run] for label, run in groupby(rows, lambda row: row[1]) if label]
    delays = [alerts.index(True) for alerts in episodes if any(alerts)]
    assert (result.episodes, result.episodes_caught) == (len(episodes), len(delays))
    assert result.median_delay_events == (np.median(delays) if delays else None)
    if episodes:
        assert result.average_precision == pytest.approx(average_precision_score(labels, scores))


def test_merging_near_scores_leaves_average_precision_as_it_was():
    rng = np.random.default_rng(0)
    labels = rng.random(400_000) < 0.01
    scores = np.exp(rng.normal(-1, 0.3, len(labels)) + labels)
    exact = average_precision_score(labels, scores)
    assert evaluate(scores, labels).average_precision == pytest.approx(exact, abs=1e-4)
