import os

import pytest
from trust.inputs import make_inputs


@pytest.fixture(scope="session")
def input_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("inputs")
    make_inputs(directory)
    return directory


@pytest.fixture
def inputs(input_directory, in_empty_directory):
    """Links the files of inputs.py into the test's directory."""
    for path in input_directory.iterdir():
        os.symlink(path, path.name)
    os.mkdir("out")
