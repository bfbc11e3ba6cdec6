"""BLEU, METEOR, ROUGE-L and CIDEr, from pycocoevalcap."""

from collections.abc import Sequence

from pycocoevalcap.bleu.bleu_scorer import BleuScorer
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from viewseek.scoring.java_tools import has_java, meteor
from viewseek.scoring.result import Scores, as_percentages
from viewseek.scoring.tokens import ptb_tokenised
from viewseek.statistics.clustered import Interval, jackknife_interval, mean_interval, within


def caption_scores(
    predictions: Sequence[str], references: Sequence[Sequence[str]], scenes: Sequence[str], *, uses_ptb: bool
) -> Scores:
    if uses_ptb:
        flat = iter(ptb_tokenised([text for own in references for text in own]))
        predictions, references = ptb_tokenised(predictions), [[next(flat) for _ in own] for own in references]
    truths = {index: list(own) for index, own in enumerate(references)}
    guesses = {index: [text] for index, text in enumerate(predictions)}
    has_words = any(text.split() for own in references for text in own)  # CIDEr fails without one
    cider, each_cider = Cider().compute_score(truths, guesses) if has_words else (0, [0] * len(guesses))
    rouge, each_rouge = Rouge().compute_score(truths, guesses)
    bleus, bleu_intervals = _bleu(predictions, references, scenes)
    fractions = {"cider": cider, **bleus}
    intervals = {
        "cider": mean_interval(each_cider, scenes),
        **bleu_intervals,
        "rouge_l": mean_interval(each_rouge, scenes),
    }
    notes = []
    if has_java():
        fractions["meteor"] = meteor(predictions, references)
    else:
        tokeniser = ", and a Python tokeniser stands in for Stanford's" if uses_ptb else ""
        notes.append(f"Java was not found, so METEOR is absent{tokeniser}")
    fractions["rouge_l"] = rouge
    percentages = {name: 100 * float(value) for name, value in fractions.items()}
    ci95 = {name: as_percentages(within(own, 0, 10 if name == "cider" else 1)) for name, own in intervals.items()}
    return Scores({"n": len(predictions)} | percentages, notes=notes, ci95=ci95)


def _bleu(
    predictions: Sequence[str], references: Sequence[Sequence[str]], scenes: Sequence[str]
) -> tuple[dict[str, float], dict[str, Interval]]:
    """BLEU pools its counts, so it is computed anew without each scene."""
    whole = BleuScorer(n=4)
    for text, own in zip(predictions, references, strict=True):
        whole += (text, list(own))

    def without(scene: str | None) -> list[float]:
        rest = BleuScorer(n=4)
        rest.ctest = [counts for counts, own in zip(whole.ctest, scenes, strict=True) if own != scene]
        return list(rest.compute_score(option="closest", verbose=0)[0])

    scores = {f"bleu_{n}": score for n, score in enumerate(without(None), start=1)}
    if len(set(scenes)) < 2:
        return scores, dict.fromkeys(scores)
    left_out = zip(*map(without, sorted(set(scenes))), strict=True)
    return scores, {name: jackknife_interval(scores[name], own) for name, own in zip(scores, left_out, strict=True)}
