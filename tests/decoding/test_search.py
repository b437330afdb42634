"""The searches, on a toy model whose next token depends on the sentence and the whole prefix."""

import itertools
from functools import cache

import numpy as np
import pytest
from scipy.special import log_softmax

from framework.decoding.search import UNFILLED, Sampling, beam_search, single_path

VOCAB, END = 4, 1


@cache
def toy(sentence, prefix):
    return log_softmax(
        2 * np.random.default_rng([sentence, len(prefix), *prefix]).normal(size=VOCAB)
    )


class Toy:
    def __init__(self, sentences, model=toy):
        self.rows, self.model, self.calls = [(each, ()) for each in sentences], model, 0

    def __call__(self, parents, tokens, top):
        self.calls += 1
        rows = (self.rows[parent] for parent in parents)
        self.rows = [(s, (*p, int(t))) for (s, p), t in zip(rows, tokens, strict=True)]
        logs = np.array([self.model(sentence, prefix[1:]) for sentence, prefix in self.rows])
        ids = np.argsort(-logs, axis=1)[:, :top]
        return np.take_along_axis(logs, ids, axis=1), ids


def beams(sentences, limits, size, alpha=0.6, wanted=1, step=None):
    first = np.zeros(len(limits), int)
    return beam_search(step or Toy(sentences), first, np.array(limits), END, size, alpha, wanted)


def log_probability(sentence, ids):
    return sum(toy(sentence, tuple(ids[:i]))[token] for i, token in enumerate(ids))


def exhaustive(sentence, limit, alpha):
    others = [token for token in range(VOCAB) if token != END]
    every = ([*x, END] for n in range(limit) for x in itertools.product(others, repeat=n))
    scored = [(log_probability(sentence, x) / ((5 + len(x)) / 6) ** alpha, x) for x in every]
    return sorted(scored, reverse=True)


@pytest.mark.parametrize("alpha", [0, 0.6, 3])
@pytest.mark.parametrize("wanted", [1, 5])
def test_a_wide_beam_equals_exhaustive_search(alpha, wanted):
    limits = [3, 4, 5] * 6
    for sentence, found in enumerate(beams(range(18), limits, 243, alpha, wanted)):
        best = exhaustive(sentence, limits[sentence], alpha)[:wanted]
        assert [each.ids for each in found] == [ids for _, ids in best]
        assert [each.score for each in found] == pytest.approx([score for score, _ in best])


@pytest.mark.parametrize("wanted", [1, 3])
def test_a_sentence_does_not_depend_on_its_neighbours(wanted):
    limits = [1, 9, 2, 30, 4, 6] * 3
    alone = [beams([i], [limit], 3, wanted=wanted)[0] for i, limit in enumerate(limits)]
    assert beams(range(18), limits, 3, wanted=wanted) == alone
    assert all(len(x.ids) <= n for found, n in zip(alone, limits, strict=True) for x in found)


def test_the_search_stops_once_no_beam_can_win():
    step = Toy(range(8))
    beams(range(8), [500] * 8, 4, alpha=0, step=step)
    assert step.calls < 20


def test_beams_that_never_end_are_returned_without_the_penalty():
    def endless(sentence, prefix):
        return np.array([np.log(0.1), -np.inf, np.log(0.6), np.log(0.3)])

    ((best, second),) = beams([0], [3], 2, wanted=2, step=Toy([0], endless))
    assert (best.ids, best.score) == ([2, 2, 2], pytest.approx(3 * np.log(0.6)))
    assert sorted(second.ids) == [2, 2, 3]


def test_missing_beams_are_filled_in():
    (found,) = beams([0], [1], 3, wanted=3)
    assert [each.ids for each in found] == [[END], [], []]
    assert found[2].score == UNFILLED


def test_greedy_search_takes_the_best_token_up_to_each_limit():
    limits = np.array([1, 2, 3, 40] * 4)
    for sentence, found in enumerate(single_path(Toy(range(16)), limits * 0, limits, END)):
        ids = []
        while END not in ids and len(ids) < limits[sentence]:
            ids.append(toy(sentence, tuple(ids)).argmax())
        assert (found.ids, found.score) == (ids, pytest.approx(log_probability(sentence, ids)))


@pytest.mark.parametrize(("temperature", "top_k"), [(1, None), (3, None), (2, 2)])
def test_samples_follow_the_tempered_distribution(temperature, top_k):
    count, ones = 8000, np.ones(8000, int)
    sampling = Sampling(temperature, top_k, np.arange(count))
    drawn = [each.ids[0] for each in single_path(Toy([3] * count), ones * 0, ones, END, sampling)]
    expected = np.exp(toy(3, ()) / temperature)
    expected[np.argsort(-expected)[top_k or VOCAB :]] = 0
    shares = np.bincount(drawn, minlength=VOCAB) / count
    np.testing.assert_allclose(shares, expected / expected.sum(), atol=0.02)  # 3.5 deviations
