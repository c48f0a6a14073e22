import pytest
from distributed import Client

from weald.dask.client import local_cluster


@pytest.fixture(scope="package")
def cluster():
    with local_cluster(2, 1, "2GB") as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        client.wait_for_workers(2)
        yield client
