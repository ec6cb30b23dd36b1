"""scikit-learn on xishu.csr_array, and similar texts against sparse_dot_topn.

The texts are made up, with Zipf's law of word counts. An estimator's time is its whole `fit`.
sparse_dot_topn gets as many threads as Xishu.
"""

from functools import partial
from typing import Any

import numpy as np
import scipy.sparse
import sklearn
import sparse_dot_topn
from sklearn.decomposition import TruncatedSVD
from sklearn.linear_model import LogisticRegression

import xishu
from harness.race import Race, Suite, require_same
from similar_texts import corpus

ESTIMATORS = Race("scikit-learn on 4 million entries, against SciPy's array", 1.5, 1.5, True)
SIMILAR = Race("TF-IDF neighbours, against sparse_dot_topn", 2, 2, True)


def singular_values(x: Any, _: Any) -> Any:
    return TruncatedSVD(20, random_state=0).fit(x).singular_values_


def coefficients(x: Any, labels: Any) -> Any:
    return LogisticRegression().fit(x, labels).coef_


def race_estimators(suite: Suite) -> None:
    x, topics = corpus(30_000, 20_000, 180)
    for name, fit in ("TruncatedSVD", singular_values), ("LogisticRegression", coefficients):
        ours, theirs = (partial(fit, a, topics) for a in (xishu.csr_array(x), x))
        suite.run(ESTIMATORS, name, f"{x.nnz / 1e6:.1f} million", ours, {"SciPy": theirs})


def race_neighbours(suite: Suite) -> None:
    x = scipy.sparse.csr_array(corpus(10_000, 50_000, 20)[0], dtype=np.float32)
    a, b = scipy.sparse.csr_matrix(x), scipy.sparse.csr_matrix(x.T)
    for top, threshold in (10, None), (1000, 0.8):
        name = f"top-{top}" + (f" above {threshold}" if threshold else "")
        if not suite.wants(SIMILAR, name, "float32"):
            continue
        ours = partial(xishu.spgemm, a, b, top_k=top, threshold=threshold)
        theirs = partial(
            sparse_dot_topn.sp_matmul_topn, a, b, top, threshold, n_threads=xishu.get_num_threads()
        )
        # Ties may go to other columns, which leaves each row's sum as it is.
        require_same(ours() @ np.ones(b.shape[1]), theirs() @ np.ones(b.shape[1]), name)
        suite.record(SIMILAR, name, "float32", ours, {"sparse_dot_topn": theirs})


def main() -> None:
    suite = Suite()
    print(f"peer\tscikit-learn {sklearn.__version__}")
    print(f"peer\tsparse_dot_topn {sparse_dot_topn.__version__}")
    if suite.options.race in ESTIMATORS.name:
        race_estimators(suite)
    if suite.options.race in SIMILAR.name:
        race_neighbours(suite)


if __name__ == "__main__":
    main()
