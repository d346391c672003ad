import re

from support import TOP


def test_the_manuals_examples_run_in_order(client_file, monkeypatch):
    monkeypatch.chdir(client_file.parent.parent)
    examples = re.findall(
        r"```python\n(.*?)```", (TOP / "docs/guides/python.md").read_text(), re.DOTALL
    )
    assert examples
    names = {}
    for number, example in enumerate(examples, 1):
        exec(compile(example, f"example {number} of docs/guides/python.md", "exec"), names)
