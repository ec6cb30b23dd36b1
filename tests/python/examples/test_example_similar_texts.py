import scipy.sparse

import similar_texts
import xishu


def test_it_prints_what_scipys_array_gives(capsys, monkeypatch):
    similar_texts.main()
    ours = capsys.readouterr().out
    monkeypatch.setattr(xishu, "csr_array", scipy.sparse.csr_array)
    monkeypatch.setattr(xishu, "spgemm", lambda a, b, threshold: a @ b > threshold)
    similar_texts.main()
    assert ours == capsys.readouterr().out
    assert "400 pairs" in ours
