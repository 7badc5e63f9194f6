"""--format junit: a suite for each model, and a case for each finding."""

from collections.abc import Sequence
from xml.etree import ElementTree

from tidlcheck.report import phrases, timing
from tidlcheck.report.items import UNUSABLE, items_of, name_of, with_targets
from tidlcheck.words import printable
from tidlcheck.workflow.outcome import Outcome, Result


def render(results: Sequence[Result]) -> str:
    root = ElementTree.Element("testsuites", name="tidlcheck")
    for result, target in with_targets(results):
        name = printable(name_of(result, target))
        suite = ElementTree.SubElement(root, "testsuite", name=name)
        if isinstance(result, Outcome):
            properties = ElementTree.SubElement(suite, "properties")
            verdict = phrases.verdict(result.analysis)
            ElementTree.SubElement(properties, "property", name="verdict", value=verdict)
        items = list(items_of(result))
        for item in (item for item in items if item.severity != "note"):
            case = ElementTree.SubElement(
                suite, "testcase", classname=name, name=f"{item.rule}: {item.title}"
            )
            kind = "error" if item.rule == UNUSABLE else "failure"
            ElementTree.SubElement(
                case, kind, type=item.severity, message=item.title
            ).text = item.text
        if isinstance(result, Outcome):
            if suite.find("testcase") is None:
                ElementTree.SubElement(suite, "testcase", classname=name, name="partition")
            lines = [phrases.verdict(result.analysis), phrases.target_line(result.analysis.target)]
            lines.append(timing.time_line(result.analysis.tally))
            lines += [f"{item.rule}: {item.text}" for item in items if item.severity == "note"]
            ElementTree.SubElement(suite, "system-out").text = "\n".join(lines)
    for element in (root, *root):
        for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            element.set(attribute, str(len(list(element.iter(tag)))))
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="us-ascii", xml_declaration=True)
    return document.decode()
