"""Gives the t4 and kernel-tuner exports to Kernel Tuner, which also ships T4's schema."""

import json

import jsonschema
import kernel_tuner
import numpy
import pytest
from kernel_tuner import util
from kernel_tuner.file_utils import output_file_schema


def export(tunectl, path, name):
    tunectl("export", "-q", "ramp.c", "--shape", "N=400", "--format", name, "-o", path)
    return str(path)


def test_t4_is_valid_against_its_schema(tunectl, tmp_path):
    with open(export(tunectl, tmp_path / "t4.json", "t4")) as file:
        document = json.load(file)
    version, schema = output_file_schema("results")
    jsonschema.validate(document, schema)
    assert document["schema_version"] == version
    results = {tuple(r["configuration"].values()): r for r in document["results"]}
    assert len(results) == 6
    assert results[2, "-"]["invalidity"] == "compile"
    assert (results[4, "-"]["invalidity"], results[4, "-"]["correctness"]) == ("correctness", 0)
    time, rate = results[2, "+"]["measurements"]
    assert (time["name"], time["unit"]) == ("time", "ms")
    assert rate["value"] == pytest.approx(400 / time["value"])

    results[2, "+"]["invalidity"] = "ok"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(document, schema)


@pytest.mark.filterwarnings("ignore:None of the tunable parameters")
def test_kernel_tuner_simulates_from_the_cache_file(tunectl, tmp_path):
    results, env = kernel_tuner.tune_kernel(
        "ramp",
        "__global__ void ramp(int n) {}",
        400,
        [numpy.int32(400)],
        {"STRIDE": [1, 2, 4], "SIGN": ["+", "-"]},
        cache=export(tunectl, tmp_path / "cache.json", "kernel-tuner"),
        simulation_mode=True,
        quiet=True,
    )
    best = json.loads(tunectl("best", "ramp.c", "--shape", "N=400", "--json"))
    assert {name: env["best_config"][name] for name in best["config"]} == best["config"]
    assert env["device_name"] == best["device"]
    assert sorted(r["SIGN"] for r in results if "__error__" in r) == ["-"] * 3


def test_kernel_tuner_can_append_to_the_cache_file(tunectl, tmp_path):
    path = export(tunectl, tmp_path / "cache.json", "kernel-tuner")
    entries = util.read_cache(path)["cache"]
    assert isinstance(entries["2,-"]["__error__"], util.CompilationFailedConfig)
    util.store_cache("8,+", {"STRIDE": 8, "SIGN": "+", "time": 1.0}, path, entries)
    util.close_cache(path)
    with open(path) as file:
        assert len(json.load(file)["cache"]) == 7


def test_every_entry_has_the_parameters_of_all_variants(tunectl, tmp_path):
    tunectl("run", "-q", "variants.c", cache=tmp_path)
    path = tmp_path / "cache.json"
    tunectl("export", "-q", "variants.c", "--format", "kernel-tuner", "-o", path, cache=tmp_path)
    document = util.read_cache(path, open_cache=False)
    assert len(document["cache"]) == 4
    for key, entry in document["cache"].items():
        assert key == ",".join(str(entry[name]) for name in document["tune_params_keys"])
