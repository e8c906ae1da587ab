import pkgutil
import re
from importlib import import_module

import anthropic
from pydantic import create_model

from ai_assistant.llm.reply import LLMOutput
from ai_assistant.llm.request import PROMPT_DIRECTORY, load_prompt
from tests.ai_assistant.llm.schema_limits import find_schema_violations


def find_subclasses(base):
    return {found for child in base.__subclasses__() for found in {child, *find_subclasses(child)}}


def test_every_schema_is_within_the_limits_of_the_api():
    for package in map(import_module, ["ai_assistant", "changesets"]):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            import_module(module.name)
    outputs = [output for output in find_subclasses(LLMOutput) if not output.__module__.startswith("tests.")]
    assert {"ScheduleAnswers", "Echo"} <= {output.__name__ for output in outputs}
    faults = {output: find_schema_violations(anthropic.transform_schema(output)) for output in outputs}
    assert {output: found for output, found in faults.items() if found} == {}


def test_the_limits_catch_what_the_api_refuses():
    class Tree(LLMOutput):
        branches: list[Tree]
        labels: dict[str, str]

    wide = create_model("Wide", __base__=LLMOutput, **{f"f{n}": (int | None, None) for n in range(25)})
    faults = " ".join(
        f for model in (Tree, wide) for f in find_schema_violations(anthropic.transform_schema(model))
    )
    assert re.search("recursive.*only be empty.*25 optional.*25 parameters with union", faults)


def test_every_prompt_has_a_version_in_its_name():
    assert all(load_prompt(path.stem) for path in PROMPT_DIRECTORY.glob("*.md"))
