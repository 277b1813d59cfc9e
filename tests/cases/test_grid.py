import inspect

import fewpoints
from fewpoints import geometry
from tests.cases.grid import SUBJECTS


def test_every_public_name_that_reads_examples_is_in_the_grid():
    public = [getattr(home, name) for home in (fewpoints, geometry) for name in home.__all__]
    readers = {
        each
        for each in public
        if hasattr(each, "fit")
        or (inspect.isfunction(each) and {"X", "P"} & set(inspect.signature(each).parameters))
    }
    assert {subject.public for subject in SUBJECTS} == readers
