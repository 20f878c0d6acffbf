import re
from pathlib import Path

import nbclient
import nbformat
import pytest

import bearingjax
from bearingjax.studies.config import RECIPES, flatten

ROOT = Path(__file__).parent.parent


@pytest.mark.usefixtures("no_figures")
def test_the_tutorial_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text("utf-8"), re.S
    ):
        exec(block, names)
    assert (names["diagnosis"].verdict, names["prediction"].verdict) == ("outer", "inner")
    assert (tmp_path / "pump.onnx").exists()


def test_the_notebook_runs_and_shows_the_report(tmp_path, monkeypatch):
    monkeypatch.setenv("BEARINGJAX_SOURCE", "")
    monkeypatch.setenv("BEARINGJAX_EPOCHS", "1")
    notebook = nbformat.read(ROOT / "experiments/colab.ipynb", 4)
    nbclient.NotebookClient(
        notebook, timeout=300, resources={"metadata": {"path": tmp_path}}
    ).execute()
    assert "Transfer from N15_M07_F10" in notebook.cells[-1].outputs[0].data["text/html"]


def test_every_config_key_is_documented():
    text = (ROOT / "docs/config.md").read_text("utf-8")
    keys = {key for path in RECIPES.glob("*.py") for key in flatten(bearingjax.load_config(path))}
    assert not [key for key in keys - {"study", "preset"} if f"`{key}`" not in text]


def test_links_between_pages_resolve():
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")):
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), (page.name, target)
