"""--format junit: a suite for each model, and a case for each finding."""

from collections import Counter
from collections.abc import Sequence
from xml.etree import ElementTree

from tidlcheck.base.words import printable
from tidlcheck.formats import phrases, timing
from tidlcheck.formats.items import UNUSABLE, items_of, name_of, with_targets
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
        uses: Counter[str] = Counter()
        for item in (item for item in items if item.severity != "note"):
            # GitLab pairs the cases of two branches by name, so a name holds no count of nodes.
            title = f"{item.rule}: {item.subject}" if item.subject else item.rule
            uses[title] += 1
            title += f" ({uses[title]})" if uses[title] > 1 else ""
            case = ElementTree.SubElement(suite, "testcase", classname=name, name=title)
            kind = "error" if item.rule == UNUSABLE else "failure"
            ElementTree.SubElement(
                case, kind, type=item.severity, message=item.title
            ).text = item.text
        if isinstance(result, Outcome):
            lines = [phrases.verdict(result.analysis), phrases.target_line(result.analysis.target)]
            lines.append(timing.time_line(result.analysis.tally))
            lines += [f"{item.rule}: {item.text}" for item in items if item.severity == "note"]
            # GitLab shows the output of a case, and Jenkins that of the suite.
            case = ElementTree.SubElement(suite, "testcase", classname=name, name="partition")
            for parent in (case, suite):
                ElementTree.SubElement(parent, "system-out").text = "\n".join(map(printable, lines))
    for element in (root, *root):
        for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            element.set(attribute, str(len(list(element.iter(tag)))))
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="us-ascii", xml_declaration=True)
    return document.decode()
