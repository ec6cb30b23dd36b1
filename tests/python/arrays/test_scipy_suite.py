"""The tests that SciPy ships for its own CSR and CSC arrays, run on Xishu's."""

import inspect

import pytest
from scipy.sparse.tests import test_base, test_csc, test_csr

import xishu

pytestmark = pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")


@pytest.fixture(autouse=True, scope="module")
def xishus_arrays():
    """SciPy's tests make their arrays through these names, and some only once for each class."""
    with pytest.MonkeyPatch.context() as patch:
        for name in "csr", "csc":
            ours = getattr(xishu, f"{name}_array")
            for module in test_base, test_csr, test_csc:
                patch.setattr(module, f"{name}_array", ours, raising=False)
            patch.setattr(test_base._TestCommon, f"{name}_container", ours)
        for tests in TestCSR, TestCSC:
            tests.init_class()
        yield


class TestCSR(test_base.TestCSR):
    pass


class TestCSC(test_base.TestCSC):
    pass


class TestCSRNonCanonical(test_base.TestCSRNonCanonical):
    pass


class TestCSCNonCanonical(test_base.TestCSCNonCanonical):
    pass


def test_those_classes_make_xishus_arrays():
    assert type(TestCSR.spcreator([[1]])) is xishu.csr_array
    assert type(TestCSC.spcreator([[1]])) is xishu.csc_array
    assert type(TestCSR.datsp) is xishu.csr_array


globals().update(
    (name, test)
    for module in (test_csr, test_csc)
    for name, test in inspect.getmembers(module, inspect.isfunction)
    if name.startswith("test_")
)
