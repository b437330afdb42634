"""Scores of text: sacreBLEU, chrF and exact match on whole sentences, and perplexity on tokens."""

import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import regex

from framework.arrays import Arrays
from framework.evaluation.intervals import bounds

MOST_RESAMPLED = 10_000  # lines, for each of which sacreBLEU's bootstrap takes 80 kB

# Scripts whose spaces do not part words. Complex_Context is Thai, Lao, Khmer, Burmese and the Tai
# scripts. Korean's spaces part whole phrases, so sacreBLEU does not rely on them either.
_UNSPACED = (
    r"\p{Hiragana}\p{Katakana}\p{Hangul}\p{Line_Break=Complex_Context}"
    r"\p{Tibetan}\p{Yi}\p{Javanese}\p{Balinese}"
)
_HAN_RUNS, _UNSPACED_RUNS = regex.compile(r"\p{Han}+"), regex.compile(f"[{_UNSPACED}]+")
_WORDS = regex.compile(rf"[^\W\d\p{{Han}}{_UNSPACED}]+")
_WORDS_FOR_EACH = 4  # with more words for each character of such a script, it is only quoted
_HAN_FOR_EACH = 10  # Chinese has more Han characters for each kana or the like; Japanese has 1


class TextScores(NamedTuple):
    metrics: dict[str, float]
    signatures: dict[str, str]  # sacreBLEU's record of how each was computed


def bleu_tokenizer(references: Sequence[str]) -> str:
    """Name sacreBLEU's tokeniser for the references' script. None needs another package."""
    han = sum(len(run) for text in references for run in _HAN_RUNS.findall(text))
    others = sum(len(run) for text in references for run in _UNSPACED_RUNS.findall(text))
    if (han + others) * _WORDS_FOR_EACH <= sum(len(_WORDS.findall(text)) for text in references):
        return "13a"
    return "zh" if han > others * _HAN_FOR_EACH else "char"


def score_text(
    outputs: Sequence[str],
    targets: Sequence[str],
    tokenizer: str | None = None,
    intervals: bool = False,
) -> TextScores:
    """Score detokenised, cased text. BLEU and chrF are from 0 to 100."""
    scores = TextScores({"eval/count": len(targets)}, {})
    if not targets:
        return scores
    for key, metric in _metrics(targets, tokenizer).items():
        scores.metrics[key] = metric.corpus_score(list(outputs), [list(targets)]).score
        scores.signatures[key] = str(metric.get_signature())
    if intervals and len(targets) <= MOST_RESAMPLED:
        for key, x in paired_bootstrap([outputs], targets, tokenizer)[0].items():
            scores.metrics.update(bounds(key, (float(x.mean - x.ci), float(x.mean + x.ci))))
    same = [a.split() == b.split() for a, b in zip(outputs, targets, strict=True)]
    scores.metrics["eval/exact_match"] = sum(same) / len(same)
    return scores


def paired_bootstrap(
    systems: Sequence[Sequence[str]], targets: Sequence[str], tokenizer: str | None = None
) -> list[dict[str, Any]]:
    """Return sacreBLEU's `score`, `mean`, `ci`, and `p_value` against the first, by metric."""
    from sacrebleu.significance import PairedTest

    logging.getLogger("sacrebleu").setLevel(logging.WARNING)
    metrics = _metrics(targets, tokenizer)
    named = [(str(index), outputs) for index, outputs in enumerate(systems)]
    _, columns = PairedTest(named, metrics, [list(targets)], "bs")()
    del columns["System"]
    return [dict(zip(metrics, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _metrics(targets: Sequence[str], tokenizer: str | None) -> dict[str, Any]:
    from sacrebleu.metrics import BLEU, CHRF

    bleu = BLEU(force=True, tokenize=tokenizer or bleu_tokenizer(targets))
    return {"eval/bleu": bleu, "eval/chrf": CHRF()}


def score_tokens(forced: Arrays, lengths: np.ndarray) -> dict[str, float]:
    """Score a teacher-forced pass over targets of these lengths."""
    nll = forced["nll"].sum(dtype=np.float64) / lengths.sum()
    return {
        "eval/perplexity": float(np.exp(min(nll, 700))),
        "eval/token_accuracy": float(forced["correct"].sum() / lengths.sum()),
        "eval/count": len(lengths),
    }
