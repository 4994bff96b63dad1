"""The words of a report that a new user may not know."""

import re

_TERMS = {
    "Source": "The rated music that the model learnt from.",
    "Target": "The music that the model was adapted to: yours. Its labels are ratings that came with it.",
    "Valence": "How pleasant the music feels, from -1 (negative) to 1 (positive).",
    "Arousal": "How energetic the music feels, from -1 (quiet) to 1 (excited).",
    "RMSE": "The root-mean-square error: how far an answer typically is from the rating. 0 is perfect.",
    "R²": "The share of the differences between songs that the answers get right. 1 is perfect, 0 is "
    "no better than giving every song the mean rating, and below 0 is worse than that.",
    "Pearson's r": "Whether answers and ratings rise and fall together, from -1 to 1. It overlooks "
    "answers that are all too high or too low.",
    "Squared r": "Pearson's r times itself, which Chen (2018) calls R². It also overlooks a wrong sign.",
    "Concordance": "Lin's CCC: like Pearson's r, but 1 only if the answers equal the ratings.",
    "Rank correlation": "Whether two models put the songs in the same order: 1 if they do, 0 if the "
    "orders are unrelated. It does not say which is right.",
    "Interval": "Other songs of the same kind would give other figures. The 95% interval, from low to "
    "high in the tables, is the range in which the true figure most likely lies.",
    "Ceiling": "The score that a perfect model could expect. Listeners disagree, so the mean of a few of "
    "them is partly chance.",
    "Encoder": "What turns a song into numbers, from which a regressor learns the ratings.",
    "Constant": "The simplest model: it gives every song the mean rating of the training songs.",
    "Leave-one-out": "Each rating is predicted by a model that learnt from all your other ratings, "
    "so it cannot just repeat what you told it.",
    "Held out": "Kept from training, so that it is a fair test.",
    "Embedding": "The numbers by which the model describes a piece of music, before it answers.",
    "Medley": "Songs joined end to end, so that the mood changes at known times.",
    "Ours": "This package's timeline model. Baseline, and run1 to run4, are the models of Xu et al. (2015).",
    "One value": "Our timeline held flat at its own mean. A timeline that beats this follows real changes.",
}


def explained(text: str) -> dict[str, str]:
    """The terms that `text` uses, with their meanings."""
    return {
        term: meaning
        for term, meaning in _TERMS.items()
        if re.search(rf"\b{term.replace(' ', '[ -]')}", text, re.IGNORECASE)
    }
