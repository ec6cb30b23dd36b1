import re

import numpy as np
import pytest

import conjugate_gradients
import xishu

stencils = pytest.mark.parametrize("points", [7, 27])


@stencils
@pytest.mark.parametrize("side", [2, 3, 4])
def test_the_stencil_joins_neighbours(side, points):
    places = np.indices((side,) * 3).reshape(3, -1).T
    distances = np.linalg.norm(places[:, None] - places, 1 if points == 7 else np.inf, axis=2)
    expected = (points - 1) * (distances == 0) - (distances == 1)
    a = conjugate_gradients.laplacian(side, points)
    np.testing.assert_array_equal(a.toarray(), expected)
    assert a.nnz == np.count_nonzero(expected)


@stencils
def test_a_matrix_finds_the_solution_as_scipys_does(points):
    a, expected = conjugate_gradients.laplacian(12, points), np.sin(np.arange(12**3))
    x, iterations = conjugate_gradients.solve(xishu.Matrix(a), a @ expected)
    np.testing.assert_allclose(x, expected, atol=1e-6)
    assert abs(iterations - conjugate_gradients.solve(a, a @ expected)[1]) <= 1


def test_it_reports_both_residuals(capsys):
    conjugate_gradients.main(["--side", "8"])
    found = re.findall(r"(\w+): \d+ iterations, residual (\S+),", capsys.readouterr().out)
    assert [name for name, residual in found if float(residual) <= 1e-8] == ["SciPy", "Xishu"]
    with pytest.raises(SystemExit):
        conjugate_gradients.main(["--side", "1"])
    assert "at least 2" in capsys.readouterr().err
