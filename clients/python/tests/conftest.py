import pytest
from fake_node import FakeNode
from real_node import RealNode, run_firn


@pytest.fixture(scope="session")
def data_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("firn")


@pytest.fixture(scope="session")
def node(data_dir):
    """A real node that the tests share, and so must not harm."""
    with RealNode(data_dir) as node:
        yield node


@pytest.fixture
def start_node(data_dir):
    """Start further real nodes of the same cluster."""
    nodes = []

    def start(*flags):
        nodes.append(RealNode(data_dir, *flags))
        return nodes[-1]

    yield start
    for node in nodes:
        node.kill()


@pytest.fixture
def create_tag(data_dir):
    def create(name, *flags):
        run_firn("tag", "create", name, "--data-dir", data_dir, *flags)
        return name

    return create


@pytest.fixture
def fake():
    nodes = []

    def start(*answers):
        nodes.append(FakeNode(answers))
        return nodes[-1]

    yield start
    for node in nodes:
        node.stop()
