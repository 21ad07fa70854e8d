import dataclasses

import pytest
from msgspec.structs import replace

from pemwatch.models import Bundle


@pytest.fixture(scope="session")
def bundle():
    return Bundle.load("ec100")


@pytest.fixture
def impatient_model(bundle, tmp_path):
    """The shipped model, but a stack is silent after three seconds."""
    profile = replace(bundle.profile, timing=replace(bundle.profile.timing, silence=3))
    dataclasses.replace(bundle, profile=profile).save(path := tmp_path / "impatient.pemwatch")
    return path
