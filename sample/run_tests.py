"""The demo's test gate: `python -m unittest`, with the JUnit report that unittest lacks."""

import sys
import unittest
from collections.abc import Iterator
from xml.etree import ElementTree


def names_in(suite: unittest.TestSuite) -> Iterator[str]:
    for test in suite:
        yield from names_in(test) if isinstance(test, unittest.TestSuite) else [test.id()]


def main() -> int:
    suite = unittest.defaultTestLoader.discover(".")
    names = list(names_in(suite))
    result = unittest.TextTestRunner().run(suite)
    outcomes = {"failure": result.failures, "error": result.errors, "skipped": result.skipped}
    report = ElementTree.Element("testsuite")
    for name in names:
        classname, _, method = name.rpartition(".")
        case = ElementTree.SubElement(report, "testcase", classname=classname, name=method)
        for tag, tests in outcomes.items():
            for test, text in tests:
                if test.id().partition(" ")[0] == name:
                    headline = next((line for line in text.splitlines()[1:] if not line.startswith(" ")), text)
                    ElementTree.SubElement(case, tag, message=headline).text = text
    ElementTree.ElementTree(report).write("report.xml")
    return 0 if result.wasSuccessful() else 1


if __name__ == "__main__":
    sys.exit(main())
