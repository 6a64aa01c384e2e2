"""The pytest plugin, loaded with `-p handlecheck.plugin`: its options."""

import pytest

from handlecheck.arguments import add_test_options, apply_defaults
from handlespec import InputError
lazy from handlecheck.suite.session import Suite


def pytest_addoption(parser: pytest.Parser) -> None:
    add_test_options(parser.getgroup("handlecheck").addoption)
    parser.addini("handlecheck_standalone", "with no path, run the suite", "bool", False)


def pytest_configure(config: pytest.Config) -> None:
    if not config.option.help:
        try:
            apply_defaults(config.option, "test")
        except InputError as error:
            raise pytest.UsageError(str(error)) from None
        config.pluginmanager.register(Suite(config), "handlecheck-suite")
