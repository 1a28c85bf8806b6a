"""Checks the files of a benchmark run: FOLDER has a figure for every row and component, from the
components named, and each row counts once in the headline. It judges no timing, and prints
what it skips."""

import json
import pathlib
import sys
from xml.etree import ElementTree

folder = pathlib.Path(sys.argv[1])
saved = json.loads((folder / "bench.json").read_text())
groups = saved["groups"]
assert groups
for group in groups:
    assert group["components"][group["subject"]]["pml"] == "ferry", group["components"]
    # Between the two timed ranks there is none.
    if rings := {"beside-rings": 1, "beside-rings-tcp": 2}.get(group["name"]):
        assert group["components"]["ferry"]["rings"] == rings, group["components"]
    for result in group["results"]:
        where = f"{group['name']}/{result['row']['name']}"
        assert not result["problems"], (where, result["problems"])
        for name in group["contenders"]:
            samples = result["samples"].get(name)
            assert samples, (where, name)
            if result["row"]["unit"] == "s":
                assert all(sample["value"] > 0 for sample in samples), (where, name)
        if (bare := result["row"]["bare"]) and not result["samples"]["bare"]:
            assert bare.startswith("bare-attach"), where
            print(f"{where}, bare: this system forbids cross-memory attach")
        if group["references"] and result["row"]["unit"] == "s":
            assert all(one["ratio"] > 0 for one in result["comparisons"]), where
    is_sweep = group["twins"] and not group["headline"]
    for curve in ("latency", "bandwidth", "both-ways") if is_sweep else ():
        svg = ElementTree.parse(folder / f"{group['name']}-{curve}.svg")
        assert svg.findall("{*}polyline"), curve

counted = [
    name
    for one in saved["headline"]
    for kind in ("faster", "level", "slower")
    for name in one[kind]
]
rivalled = [
    f"{group['name']}/{result['row']['name']}"
    for group in groups
    if group["headline"] and group["references"]
    for result in group["results"]
]
assert sorted(counted) == sorted(rivalled), set(counted) ^ set(rivalled)
