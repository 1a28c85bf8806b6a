"""Checks the files of a benchmark run: FOLDER has a figure for every row and component, from the
components named. It judges no timing, and prints what it skips."""

import json
import pathlib
import sys
from xml.etree import ElementTree

folder = pathlib.Path(sys.argv[1])
groups = json.loads((folder / "bench.json").read_text())["groups"]
assert groups
for group in groups:
    assert group["components"][group["subject"]]["pml"] == "ferry", group["components"]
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
    for curve in ("latency", "bandwidth", "both-ways") if group["twins"] else ():
        svg = ElementTree.parse(folder / f"{group['name']}-{curve}.svg")
        assert svg.findall("{*}polyline"), curve
