"""Writes rules/probes/ anew: python tests/support/build_probes.py

A probe stays once it is there, so that the surveys that users keep still answer it.
"""

import hashlib
import io
import json
import tarfile
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import chain, repeat
from pathlib import Path
from typing import get_args

import probe_cases
from probes import choosing, predicting
from probes.cases import Case, all_cases, saved
from tidlcheck.targets.chips import chips
from tidlcheck.targets.releases import default_release
from tidlcheck.targets.rule_files import rule_file
from tidlcheck.targets.survey.probes import FOLDER, MODEL_INDEX, MODELS, TABLE, Kind, Model
from tidlcheck.tidl.rulebook.row_files import all_entries

CHIPS = [chip.id for chip in chips().values() if chip.cores]
WORDING = ("says", "allows", "remedy", "evidence")


def stored_entries():
    """As `entry_of` gives them, with their chips."""
    models = json.loads(MODEL_INDEX.read_bytes())
    return [
        entry | models[entry["id"]] | {"chips": entry["chips"].split()}
        for entry in json.loads(TABLE.read_bytes())["probes"]
    ]


def stored(folder):
    """The probes that are there, each with its chips."""
    if not TABLE.exists():
        return {}
    with tarfile.open(MODELS) as archive:
        archive.extractall(folder, filter="data")
    choices = {}
    for entry in stored_entries():
        case = Case(folder / entry["file"], entry["options"])
        choice = choosing.Choice(case, *(entry[key] for key in choosing.Choice._fields[1:]))
        choices.setdefault(entry["id"], (choice, []))[1].extend(entry["chips"])
    return choices


def entry_of(choice, chip):
    graph = choice.case.graph
    return {
        "id": choice.id,
        "kind": choice.kind,
        "about": choice.about,
        "asks": choice.asks,
        "file": choice.case.path.name,
        "options": choice.case.options,
        "inputs": choice.case.inputs,
        "has_float_form": predicting.has_float_form(choice.case),
        "nodes": [node.id for node in graph.nodes],
        "operators": [node.op for node in graph.nodes],
        "subject": choice.subject,
        "expected": predicting.expected_of(choice.case, chip, *choice.question),
    }


def isolated_by(entry):
    """The operator, the switch or the rows that a probe settles."""
    expected = entry["expected"].values()
    if entry["kind"] == "switch":
        return {entry["about"]}
    if entry["kind"] == "fault":
        met = (fault for each in expected for fault in each.get("faults", ()))
        keys = {key for key, rule, *_ in met if rule == entry["about"]}
        return {key for key in keys if _is_met_where_surest(entry, _ROWS[key])}
    keys = {row[0] for each in expected for row in each.get("refusals", ())}
    if entry["kind"] != "row":
        return {entry["about"], *keys}
    return {key for key in keys if (_ROWS[key.split()[0]].rule or "accepted") == entry["about"]}


_ROWS = {row.key: row for row in predicting.all_rows()}


def _is_met_where_surest(entry, row):
    """A release merges layers in its own way, so a model may meet a row on some only."""
    surest = next(case for case in row.cases if case.severity).releases
    meeting = (
        ids.split()
        for ids, each in entry["expected"].items()
        if any(key == row.key for key, *_ in each.get("faults", ()))
    )
    wanted = surest & {default_release().id} or surest
    return any(wanted.intersection(ids) for ids in meeting)


def entries_for(size, known, folder):
    """By chip. The rules treat chips of one size nearly alike, so the first chooses for the others."""
    cases = all_cases(Path(folder))
    first, *others = (chip for chip in CHIPS if chips()[chip].size == size)
    stored_choices = [choice for choice, its_chips in known.values() if first in its_chips]
    searches = [(choosing.for_verdicts, cases), (choosing.for_faults, cases)]
    found = {first: _completed(first, stored_choices, searches)}
    for chip in others:
        own = [choice for choice, its_chips in known.values() if chip in its_chips]
        search = (choosing.for_faults, [case for case in cases if case.has_values])
        found[chip] = _completed(chip, [*found[first], *own], [search])
    return {chip: list(entries.values()) for chip, entries in found.items()}


def _completed(chip, choices, searches):
    """The entries of these probes, and of new ones for all that they leave out."""
    entries = {}
    covered = set()
    ids = set()
    new = (
        choice for search, cases in searches for choice in search(cases, chip, covered.__contains__)
    )
    for choice in chain(choices, new):
        if choice.id not in ids:
            ids.add(choice.id)
            entries[choice] = entry_of(choice, chip)
            covered.update(isolated_by(entries[choice]))
    return entries


def digest_of_rules():
    """Of all in the rule files that decides an answer; the wording does not."""
    rows = [
        {key: value for key, value in entry.fields.table.items() if key not in WORDING}
        for entry in all_entries()
    ]
    files = [rule_file(f"{name}.toml") for name in ("releases", "steps", "patterns")]
    steps = [
        [{k: v for k, v in row.items() if k not in WORDING} for row in each]
        for each in files.pop(1).values()
    ]
    return hashlib.sha256(json.dumps([rows, steps, files], sort_keys=True).encode()).hexdigest()[
        :16
    ]


def write_tables(probes):
    """Each probe gets a line, so that a change shows in a diff."""
    rows, models = [], {}
    for entry in probes:
        models[entry["id"]] = {key: entry[key] for key in Model._fields}
        row = {key: value for key, value in entry.items() if key not in Model._fields}
        rows.append(row | {"chips": " ".join(entry["chips"])})
    compact = json.JSONEncoder(separators=(",", ":")).encode
    FOLDER.mkdir(exist_ok=True)
    lines = ",\n".join(map(compact, rows))
    TABLE.write_text(f'{{"rules":"{digest_of_rules()}","probes":[\n{lines}\n]}}\n')
    lines = ",\n".join(f'"{name}":{compact(model)}' for name, model in models.items())
    MODEL_INDEX.write_text(f"{{\n{lines}\n}}\n")


def write(by_chip, folder):
    merged = {}
    for chip, entries in by_chip.items():
        for entry in entries:
            merged.setdefault(json.dumps(entry), entry | {"chips": []})["chips"].append(chip)
    probes = sorted(merged.values(), key=lambda e: (get_args(Kind).index(e["kind"]), e["id"]))
    write_tables(probes)
    with tarfile.open(MODELS, "w:xz") as archive:
        for name in sorted({entry["file"] for entry in probes}):
            data = (folder / name).read_bytes()
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))


def main():
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor() as pool:
        cases = all_cases(Path(folder))
        known = stored(Path(folder))
        for model, options in probe_cases.controls():
            case = Case(saved(model, Path(folder)), options)
            control = choosing.Choice(case, "control", "run", "values", 0)
            known[control.id] = (control, CHIPS)
        asked = {choice.about for choice, _ in known.values()}
        unasked = [switch for switch in choosing.switches() if switch not in asked]
        # The workers are forked here, with the cases read.
        found = pool.map(_switch_probe, unasked, repeat(folder))
        for switch, choice in zip(unasked, found, strict=True):
            if choice:
                known[choice.id] = (choice, CHIPS)
            else:
                print(f"no case tells the values of {switch} apart", flush=True)
        sizes = dict.fromkeys(chips()[chip].size for chip in CHIPS)
        by_size = pool.map(entries_for, sizes, repeat(known), repeat(folder))
        by_chip = {chip: entries for each in by_size for chip, entries in each.items()}
        write(by_chip, Path(folder))
    for chip, entries in by_chip.items():
        print(f"{chip}: {len(entries)} probes, of {len(cases)} cases")


def _switch_probe(switch, folder):
    choice = choosing.for_switch(switch, all_cases(Path(folder)), CHIPS[0])
    return choice and choice._replace(case=Case(choice.case.path, choice.case.options))


if __name__ == "__main__":
    main()
