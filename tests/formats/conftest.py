import uuid

import pytest

from tests.formats.buckets import Bucket


@pytest.fixture(params=["az", "s3", "local"])
def bucket(request, tmp_path):
    if request.param == "local":
        return Bucket("local", str(tmp_path / "bucket"))
    request.getfixturevalue({"az": "azure_account", "s3": "s3_account"}[request.param])
    return Bucket(request.param, uuid.uuid4().hex)
