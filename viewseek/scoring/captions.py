"""BLEU, METEOR, ROUGE-L and CIDEr, from pycocoevalcap."""

from collections.abc import Sequence

from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from viewseek.scoring.java_tools import has_java, meteor
from viewseek.scoring.result import Scores
from viewseek.scoring.tokens import ptb_tokenised


def caption_scores(predictions: Sequence[str], references: Sequence[Sequence[str]], *, uses_ptb: bool) -> Scores:
    if uses_ptb:
        flat = iter(ptb_tokenised([text for own in references for text in own]))
        predictions, references = ptb_tokenised(predictions), [[next(flat) for _ in own] for own in references]
    truths = {index: list(own) for index, own in enumerate(references)}
    guesses = {index: [text] for index, text in enumerate(predictions)}
    has_words = any(text.split() for own in references for text in own)  # CIDEr fails without one
    fractions = {"cider": Cider().compute_score(truths, guesses)[0] if has_words else 0}
    fractions |= {
        f"bleu_{n}": score for n, score in enumerate(Bleu(4).compute_score(truths, guesses, verbose=0)[0], start=1)
    }
    notes = []
    if has_java():
        fractions["meteor"] = meteor(predictions, references)
    else:
        tokeniser = ", and a Python tokeniser stands in for Stanford's" if uses_ptb else ""
        notes.append(f"Java was not found, so METEOR is absent{tokeniser}")
    fractions["rouge_l"] = Rouge().compute_score(truths, guesses)[0]
    return Scores(
        {"n": len(predictions)} | {name: 100 * float(value) for name, value in fractions.items()}, notes=notes
    )
