"""Finds topics, a classifier and near duplicates in TF-IDF vectors, with scikit-learn.

The one line that is Xishu's is `xishu.csr_array(...)`. usage: python similar_texts.py
"""

from typing import Any

import numpy as np
import scipy.sparse
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression

import xishu

TOPICS = 4


def corpus(texts: int, words: int, length: int) -> tuple[Any, Any]:
    """TF-IDF vectors of made-up texts, and their topics. Every tenth nearly repeats the last."""
    rng = np.random.default_rng(0)
    topics = rng.integers(0, TOPICS, texts)
    ranks = (words ** rng.random((texts, length))).astype(np.int32) - 1  # Zipf's law.
    chosen = np.where(ranks % 4 == 3, (ranks + topics[:, None] * (words // TOPICS)) % words, ranks)
    copies = np.arange(9, texts, 10)
    topics[copies], chosen[copies, 1:] = topics[copies - 1], chosen[copies - 1, 1:]
    places = np.arange(texts, dtype=np.int32).repeat(length), chosen.ravel().astype(np.int32)
    counts = scipy.sparse.csr_array((np.ones(chosen.size), places), (texts, words))
    return scipy.sparse.csr_array(TfidfTransformer().fit_transform(counts)), topics


def main() -> None:
    vectors, topics = corpus(4000, 20_000, 40)
    x = xishu.csr_array(vectors)

    svd = TruncatedSVD(8, random_state=0).fit(x)
    print(f"8 components explain {svd.explained_variance_ratio_.sum():.1%} of the variance")
    model = LogisticRegression().fit(x[:3000], topics[:3000])
    print(f"{model.score(x[3000:], topics[3000:]):.0%} of the unseen texts get their topic")
    alike = xishu.spgemm(x, x.T, threshold=0.8)
    print(f"{(alike.nnz - x.shape[0]) // 2} pairs are more than 80% alike")


if __name__ == "__main__":
    main()
