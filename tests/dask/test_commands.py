import os
import socket

import dask.dataframe as dd
import numpy as np
import polars as pl
import psutil
import pytest
from texts import notes

import weald
import weald.dask
from weald.cli import main

from support import HEART


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        assert main(line.split()) == status, capsys.readouterr().err
        return capsys.readouterr().err

    return run


@pytest.fixture
def address(cluster):
    return cluster.scheduler_address


@pytest.fixture
def heart(tmp_path):
    """One file, and the same rows as Dask writes them: twelve parts with an index column."""
    table = weald.read_table(HEART).with_row_index("id")
    table = table.with_columns(
        seen=pl.date(2020, 1, pl.col("age") % 28 + 1),
        verdict=pl.when(pl.col("id") % 50 > 0).then(pl.col("disease").replace_strict({0: "well", 1: "sick"})),
    ).drop("disease")
    table.write_parquet(tmp_path / "one.parquet")
    parts = dd.from_pandas(table.to_pandas(use_pyarrow_extension_array=True), 12)
    parts.to_parquet(tmp_path / "parts", write_metadata_file=True, compute_kwargs={"scheduler": "sync"})
    return table


@pytest.mark.parametrize("target", ["verdict --balanced", "vessels --positive >0", "cholesterol --categorical vessels"])
def test_a_folder_on_a_cluster_gives_what_one_file_gives_here(run, address, heart, tmp_path, target):
    here = run(f"fit one.parquet --target {target} --trees 5 -o here.weald")
    there = run(f"fit parts --target {target} --trees 5 -o there.weald --cluster {address}")
    assert (tmp_path / "there.weald").read_bytes() == (tmp_path / "here.weald").read_bytes()
    assert "Left out 'id'" in there
    assert {line for line in here.splitlines() if "Left out" in line} <= set(there.splitlines())
    run("predict here.weald one.parquet -o here.csv")
    run(f"predict here.weald parts -o there.csv --cluster {address}")
    assert (tmp_path / "there.csv").read_text() == (tmp_path / "here.csv").read_text()


def test_a_large_table_is_audited_on_a_sample_that_has_every_class(run, address, tmp_path):
    x = np.random.default_rng(0).random(400_000)
    table = pl.DataFrame({"x": x, "y": np.where(x > 0.5, "a b", "c")}).with_row_index("id")
    table = table.with_columns(
        source=pl.col("y") + "!", y=pl.when(pl.col("id") == 77).then(pl.lit("odd")).otherwise("y")
    )
    for (label,), rows in table.group_by("y"):
        (folder := tmp_path / "hive" / f"y={label.replace(' ', '%20')}").mkdir(parents=True)
        rows.drop("y").write_parquet(folder / "0.parquet")
    said = run(f"fit hive --target y --trees 4 --drop id,source --rows-per-tree 1000 -o m.weald --cluster {address}")
    assert "go by a sample of" in said
    assert "Each of 4 trees sees 1,000 rows" in said
    model = weald.load(tmp_path / "m.weald")
    assert list(model.classes) == ["a b", "c", "odd"]
    assert list(model.predict(pl.DataFrame({"x": [0.1, 0.9]}))) == ["c", "a b"]
    said = run(f"fit hive --target x --positive >0.5 --plain -o m.weald --cluster {address}", 2)
    assert "too many distinct values" in said


def test_text_is_read_here_and_its_trees_grow_there(run, address, tmp_path):
    run(f"fit {HEART} --target disease --trees 8 -o here.weald")
    run(f"fit {HEART} --target disease --trees 8 -o there.weald --cluster {address}")
    assert (tmp_path / "there.weald").read_bytes() == (tmp_path / "here.weald").read_bytes()
    assert "Parquet only" in run(f"predict here.weald {HEART} --cluster {address}", 2)


def test_a_folder_alone_starts_a_cluster_and_ends_it(run, cluster, heart, tmp_path):
    run("fit one.parquet --target verdict --trees 2 -o m.weald")
    heart.head(3).with_columns(thal=pl.lit("new")).write_parquet(tmp_path / "parts/z.parquet")
    before = set(psutil.Process().children())
    assert "never saw in 3 of 306 rows" in run("predict m.weald parts -o out.csv")
    assert pl.read_csv(tmp_path / "out.csv")["id"].to_list() == [*range(303), 0, 1, 2]
    assert set(psutil.Process().children()) <= before


def test_a_local_cluster_listens_on_loopback_only(client):
    processes = [psutil.Process(), *map(psutil.Process, client.run(os.getpid).values())]
    sockets = [each for process in processes for each in process.net_connections() if each.status == "LISTEN"]
    assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}


def test_bad_input_gets_one_message(run, address, heart, tmp_path, monkeypatch):
    def refusal(more):
        return run(f"fit --target verdict -o m.weald {more}", 2)

    (tmp_path / "empty").mkdir()
    assert "holds no Parquet files" in refusal("empty")
    assert "--model tree needs files on one machine" in refusal("parts --model tree")
    assert "--rows-per-tree is for" in refusal("one.parquet --rows-per-tree 100")
    assert "together with a folder" in refusal(f"parts {HEART}")
    assert "would overwrite" in refusal("parts -o parts/part.3.parquet")
    assert "did you mean 'verdict'" in refusal(f"parts --target verdikt --cluster {address}")
    monkeypatch.setattr("weald.dask.client._WAIT_FOR_SCHEDULER", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert "no Dask scheduler answers" in refusal(f"parts --cluster 127.0.0.1:{deaf.getsockname()[1]}")
    last = tmp_path / "parts/z.parquet"
    heart.drop("age").write_parquet(last)
    assert "has 'age'" in refusal("parts")
    last.write_bytes(last.read_bytes()[:-40])
    assert "cut short or damaged" in refusal("parts")
    last.write_text("age\n1\n")
    assert "is not Parquet" in refusal("parts")
    assert not (tmp_path / "m.weald").exists()


def test_every_partition_spells_labels_and_tells_the_time_alike(run, address, tmp_path):
    (tmp_path / "logs").mkdir()
    for month, offset, spelling in (1, "+01:00", "open"), (2, "+01:00", "open"), (7, "+02:00", "OPEN"):
        rows = [(f"2024-{month:02}-{day:02} {hour:02}:30{offset}", hour) for day in range(1, 20) for hour in (7, 8)]
        table = pl.DataFrame(rows, ["at", "y"], orient="row").with_columns(door=pl.Series([spelling, "shut"] * 19))
        table.write_parquet(tmp_path / f"logs/{month}.parquet")
    run(f"fit logs --target y --task classification --plain --trees 2 -o m.weald --cluster {address}")
    at, door, *_ = weald.load(tmp_path / "m.weald").schema.columns
    assert (at.zone, sorted(door.categories)) == ("Europe/Berlin", ["open", "shut"])


def test_a_cluster_names_the_texts_that_it_does_not_learn(run, address, tmp_path):
    X, y = notes(300)
    X.with_columns(y=y).write_parquet(tmp_path / "notes.parquet")
    line = f"fit notes.parquet --target y --trees 2 -o notes.weald --cluster {address}"
    said = " ".join(run(line).split())
    assert "Left out 'note'. A cluster does not learn" in said and "Read 'job' only as labels" in said
    assert weald.load(tmp_path / "notes.weald").schema.names == ["job", "x"]
    assert "--text is not for --cluster" in run(f"{line} --text note", status=2)
    forest = weald.RandomForestRegressor(text_features="auto")
    with pytest.raises(weald.InputError, match="text_features needs every row on one machine"):
        weald.dask.fit(forest, dd.from_pandas(X.to_pandas(), 2), "x")
