"""examples/recommender.py at a small size."""

import re

import pytest
import torch
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.testing import assert_close

import csr_block_ops as ops
import recommender

SHAPE = (8, 2000, 32)


def test_a_step_is_plain_pytorchs_and_reaches_the_other_mapping(tmp_path):
    recommender.create(tmp_path / "model.pt", SHAPE)
    trainer, server = (recommender.attach(tmp_path / "model.pt", SHAPE) for _ in range(2))
    known = ops.stored_rows(server.table.data, server.table.meta)
    assert len(known) == 160
    for batch in recommender.traffic(trainer, 3, 16, 4, 1, seed=1):
        table = ops.decompress(server.table.data, server.table.meta).detach().requires_grad_()
        logits = server.tower(table[batch.indices.unbind(1)].reshape(16, 4, -1).sum(1))
        assert_close(server.serve(batch), logits.sigmoid())
        loss = binary_cross_entropy_with_logits(logits, batch.clicks)
        expected = table - recommender.TABLE_RATE * torch.autograd.grad(loss, table)[0]
        assert_close(trainer.step(batch), loss)
        assert_close(server.table(known), expected[known.unbind(1)])
    assert server.table.dense.any()


def test_the_server_sees_the_training(capsys):
    recommender.main(["--shape", *map(str, SHAPE), "--batches=100", "--bags=64", "--length=8"])
    before, after = map(float, re.findall(r"accuracy ([\d.]+)%", capsys.readouterr().out))
    assert before < 60 and after > 70


def test_a_bad_size_is_refused(capsys):
    with pytest.raises(SystemExit):
        recommender.main(["--bags=0"])
    assert "positive" in capsys.readouterr().err
