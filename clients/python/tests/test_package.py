import os
import re
import sys
from pathlib import Path

import pytest
from real_node import run

ROOT = Path(__file__).parents[1]


def build(folder, version):
    return Path(run(ROOT / "package.sh", "dist", version, cwd=folder).stdout.strip())


def test_the_installed_wheel_runs_the_readmes_example(node, create_tag, tmp_path):
    create_tag("orders")
    site = tmp_path / "site"
    run(sys.executable, "-m", "pip", "install", "--no-index", "--target", site, build(tmp_path, "1.2.3"))
    assert (site / "firn/py.typed").exists()

    example = re.search("```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    env = os.environ | {"FIRN_URL": node.address, "PYTHONPATH": str(site)}
    output = run(sys.executable, "-S", "-c", example, env=env, cwd=tmp_path).stdout  # -S hides all other packages
    assert re.fullmatch(r"ID \d{18,19}\nmade at 2.*\norder number 1\n", output)


@pytest.mark.parametrize(
    ("version", "expected"),
    [
        ("1.2.3-rc.1", "1.2.3rc1"),
        ("1.2.3-nightly", "1.2.3.dev0+nightly"),
        ("0.0.0-20261229050000-abcdef123456+dirty", "0.0.0.dev20261229050000+gabcdef123456.dirty"),
    ],
)
def test_versions_are_written_as_python_allows(version, expected, tmp_path):
    assert build(tmp_path, version).name == f"firn_client-{expected}-py3-none-any.whl"
