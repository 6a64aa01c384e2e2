"""The pytest plugin, loaded with `-p handlecheck.plugin`: its options."""

import pytest

from handlecheck.arguments import add_gate_options, add_search_options


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("handlecheck").addoption
    add("--impl", metavar="TARGET", help="the implementation (default: every built-in one)")
    add("--against", metavar="SPEC", help="default: the one that it declares, else the laws")
    add_search_options(add)
    add_gate_options(add)
    add("--profile", metavar="FILE", help="hold it to the choices that FILE lists")
    add("--write-profile", metavar="FILE", help="write there the choices that it makes")
    add("--in-process", action="store_true", help="run a Python target in pytest, for a debugger")
    parser.addini("handlecheck_standalone", "with no path, run the suite", "bool", False)


def pytest_configure(config: pytest.Config) -> None:
    if not config.option.help:
        from handlecheck.suite.session import Suite

        config.pluginmanager.register(Suite(config), "handlecheck-suite")
