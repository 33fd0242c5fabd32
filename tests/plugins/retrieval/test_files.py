"""TREC's files, the command line, configs, bundles and suggestions."""

import gzip
import json

import pytest

import heldout
from synthetic_rankings import lists, nested

COLUMNS = {"query": "query", "relevance": "relevance", "score": "score", "item": "doc_id"}
TABLE = lists()


def trec_files(folder, gap=" "):
    for name, column, line in (
        ("run.txt", "score", "{} Q0 {} 0 {!r} bm25\n"),
        ("qrels.txt", "relevance", "{} 0 {} {!r}\n"),
    ):
        entries = ((q, *x) for q, items in nested(TABLE, column).items() for x in items.items())
        (folder / name).write_text("".join(line.replace(" ", gap).format(*x) for x in entries))
    return folder / "run.txt", folder / "qrels.txt"


def values(result):
    return {key: estimate.value for key, estimate in result.metrics.items()}


@pytest.mark.parametrize("gap", [" ", "\t", " \t  "])
def test_trec_files_and_mappings_give_what_a_table_does(tmp_path, gap):
    run, qrels = trec_files(tmp_path, gap)
    qrels.write_bytes(gzip.compress(qrels.read_bytes().replace(b"\n", b" \r\n")))
    table = heldout.evaluate(TABLE, "retrieval", **COLUMNS)
    for source, judged in ((run, qrels), (nested(TABLE, "score"), nested(TABLE, "relevance"))):
        result = heldout.evaluate(source, "retrieval", qrels=judged)
        assert values(result) == pytest.approx(values(table))
        assert heldout.compare(table, result).differences["ndcg(k=10)"].value == pytest.approx(0)


@pytest.mark.parametrize(
    ("run", "message"),
    [
        ("q0 Q0 d1 1 0.5", "no TREC run file"),
        ("q0 Q0 d1 1 high a", "no TREC run file"),
        ("q0 Q0 d1 1 nan a", "missing or NaN"),
        ("q0 Q0 d1 1 0.5 a\nq0 Q0 d2 1 0.5 b", "holds the runs 'a', 'b'"),
        ("q0 Q0 d1 1 0.5 a\nq0 Q0 d1 2 0.4 a", "twice"),
        ("0 Q0 d1 1 0.5 a", "No query of the run"),
        ("q0 Q0 1 1 0.5 a", "No item of the run"),
        ("", "empty"),
    ],
)
def test_a_bad_run_is_refused(tmp_path, run, message):
    path, qrels = trec_files(tmp_path)
    path.write_text(run)
    with pytest.raises(heldout.InputError, match=message):
        heldout.evaluate(path, "retrieval", qrels=qrels)


@pytest.mark.parametrize("trec", [False, True])
def test_python_the_command_and_a_config_write_bundles_that_recompute(tmp_path, cli, trec):
    options = {"unit": "user", "by": "kind", "fold": "fold", "weight": "w", "also": "ndcg(k=3)"}
    TABLE.to_csv(path := tmp_path / "table.csv", index=False)
    expected, files = heldout.evaluate(TABLE, "retrieval", **COLUMNS, **options), {}
    if trec:
        TABLE[["query", "user", "kind", "fold", "w"]].drop_duplicates().to_csv(path, index=False)
        files = {"reference": path}
        path, files["qrels"] = trec_files(tmp_path)
    else:
        options |= COLUMNS
    heldout.save(heldout.evaluate(path, "retrieval", **options, **files), tmp_path / "python")
    flags = [word for key, value in (options | files).items() for word in (f"--{key}", value)]
    cli("evaluate", "retrieval", path, *flags, "--out", tmp_path / "command")
    keys = (
        options | {k: x.name for k, x in files.items()} | {"task": "retrieval", "table": path.name}
    )
    (tmp_path / "run.toml").write_text("\n".join(f"{k} = {json.dumps(x)}" for k, x in keys.items()))
    heldout.run(tmp_path / "run.toml", tmp_path / "config")
    for file in (path, *files.values()):
        file.unlink()
    for bundle in (tmp_path / name for name in ("python", "command", "config")):
        (checked,) = heldout.validate(bundle, recompute=True)
        assert (checked.valid, checked.recomputed) == (True, "fully")
        assert values(heldout.load(bundle)) == pytest.approx(values(expected))
        assert not any(tmp_path.name.encode() in x.read_bytes() for x in bundle.iterdir())
        assert "By cutoff" in (bundle / "report.html").read_text()


def suggested(table, folder, cli):
    table.to_csv(folder / "table.csv", index=False)
    return json.loads(cli("suggest", folder / "table.csv", "--json").stdout)


def test_suggest_finds_queries_and_items(tmp_path, cli):
    found = suggested(TABLE, tmp_path, cli)
    assert found["task"] == "retrieval" and not found["unsure"]
    assert found["options"] == COLUMNS | {"unit": "user", "fold": "fold"}


def test_suggest_leaves_a_classifier_with_users_alone(tmp_path, cli):
    table = TABLE.dropna().assign(label=lambda rows: (rows["relevance"] > 0).astype(int))
    assert suggested(table[["user", "label", "score"]], tmp_path, cli)["task"] == "classification"
