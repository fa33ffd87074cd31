"""The command, the Python API and the records offer the same names."""

import inspect
import tomllib
from pathlib import Path
from typing import get_args

import pytest
import typer

import veduta
from veduta.cli import app, duplicates, options
from veduta.meshes.queries import SearchOptions
from veduta.sources.request import Request, RunOptions
from veduta_schemas.duplicates import Keep
from veduta_schemas.meshes import Method, SearchParameters


def options_of(command):
    return {option.name: option for option in typer.main.get_command(app).commands[command].params}


def test_the_version_is_the_projects(cli):
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    assert veduta.__version__ == project["version"]
    assert cli("--version").stdout == f"veduta {project['version']}\n"


def test_every_public_name_can_be_imported():
    assert {"Prior", "Constraints"} < set(veduta.__all__)
    assert all(getattr(veduta, name) for name in veduta.__all__)


@pytest.mark.parametrize("command", ["index", "ingest"])
def test_each_run_option_is_an_option_of_the_command_with_the_same_default(command):
    defaults = inspect.signature(Request).parameters
    for name in RunOptions.__annotations__.keys() - {"progress"}:
        assert options_of(command)[name].default == defaults[name].default


def test_each_search_parameter_is_a_keyword_and_an_option_of_the_command():
    assert SearchOptions.__annotations__.keys() == {*SearchParameters.model_fields, "mesh", "crop"}
    assert SearchOptions.__annotations__.keys() <= options_of("search").keys()
    assert get_args(options._MethodName) == get_args(Method)


def test_the_command_offers_every_rule_for_which_duplicate_to_keep():
    assert get_args(duplicates._Keep) == get_args(Keep)


@pytest.mark.parametrize("wrong", [{"method": "colour"}, {"k": 0}, {"undre": "models"}])
def test_a_wrong_or_misspelt_search_parameter_is_named(tmp_path, wrong):
    with pytest.raises(veduta.VedutaError, match=f"^{next(iter(wrong))}: "):
        veduta.Veduta(tmp_path, "").meshes().search(text="a mug", **wrong)
