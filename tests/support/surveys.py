"""Surveys that a release's rules have answered, in place of TI's tools."""

import json

from tidlcheck.targets.releases import releases
from tidlcheck.targets.survey.probes import probes_for


def answers_of(release, chip="am62a"):
    expected = ((probe.id, probe.on(release).answer) for probe in probes_for(chip))
    return {
        name: {"offloaded": sorted(answer.offloaded), "outcome": answer.outcome}
        for name, answer in expected
    }


def save(path, release, answers, chip="am62a"):
    version = releases()[release].version if release in releases() else release
    path.write_text(json.dumps({"version": 1, "soc": chip, "tidl": version, "answers": answers}))
    return path


def probe_of(kind, about, chip="am62a"):
    return next(each for each in probes_for(chip) if (each.kind, each.about) == (kind, about))
