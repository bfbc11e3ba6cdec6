import json

import pytest

from tests.support.commands import manifest, metrics
from tests.support.ring_data import record, write_benchmark
from viewseek.ring.reader import read_ring_data


@pytest.fixture
def faulty_data(tmp_path):
    records = [
        record(0, ["A"]),
        record(1, ["A"], scene=1),
        record(2, ["A"], scene=2),
        record(3, ["A"], start=5),
        record(4, ["A"], answer="E", scene=1),
        record(5, ["A"]),
        record(5, ["B"]),
    ]
    data = write_benchmark(tmp_path / "data", records, size=(640, 360))
    (data / "images/1/view_2.jpg").unlink()
    cut_short = data / "images/2/view_3.jpg"
    cut_short.write_bytes(cut_short.read_bytes()[:-900])
    return data


def test_all_faults_are_reported_together_by_item(cli, faulty_data):
    lines = cli("check", faulty_data, expected_exit=2).stderr.splitlines()
    expected = [
        "item 1: frame images/1/view_2.jpg is missing",
        "item 2: frame images/2/view_3.jpg is unreadable",
        "item 3: active_init_view names view 5, out of range 1 to 4",
        "item 4: answer 'E' is not among the options (A, B, C, D); frame images/1/view_2.jpg is missing",
        "item 5: duplicate id",
    ]
    for line, text in zip(lines, expected, strict=True):
        assert f"spatial_active.json: {text}" in line


def test_eval_checks_before_any_call(evaluate, endpoint, faulty_data, tmp_path):
    assert "5 item(s) cannot be run" in evaluate(faulty_data, expected_exit=2).stderr
    assert not endpoint.calls and not (tmp_path / "run").exists()


def test_skipped_items_are_counted_and_added_when_their_frames_arrive(evaluate, endpoint, faulty_data, tmp_path):
    assert "5 skipped" in evaluate(faulty_data, "--skip-missing").stdout
    assert list(manifest(tmp_path / "run")["skipped"]) == ["1", "2", "3", "4", "5"]
    (faulty_data / "images/1/view_2.jpg").write_bytes((faulty_data / "images/0/view_2.jpg").read_bytes())
    evaluate(faulty_data, "--skip-missing")
    result = metrics(tmp_path / "run")
    assert (result["total_samples"], result["skipped"], [call.item for call in endpoint.calls]) == (2, 4, [0, 1])


def test_a_passive_item_needs_only_the_views_that_it_shows(cli, tmp_path):
    data = write_benchmark(tmp_path, [record(0, ["A"], shown=[1, 3])])
    (data / "images/0/view_2.jpg").unlink()
    assert "1 passive questions can be run" in cli("check", data).stdout


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[{", "not valid JSON"),
        ("[]", "holds no records"),
        ('{"a": 1}', "not a ring benchmark"),
        ('[{"image_path": "a.jpg"}]', "training samples"),
        ('[{"image_paths": [], "answer": "A", "answer": "B"}]', "'answer' stands twice"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_a_wrong_file_is_named_with_its_cause(cli, tmp_path, content, cause):
    (tmp_path / "data.json").write_text(content)
    message = cli("check", tmp_path / "data.json", expected_exit=2).stderr
    assert "data.json" in message and cause in message


def test_harmless_spellings_read_as_the_clean_record(tmp_path):
    clean = record(7, ["A"], start=2)
    untidy = clean | {"index": "7", "answer": " a", "active_init_view": "2", "type": "Active", "num_views": 4.0}
    untidy["image_paths"] = [path.replace("/", "\\") for path in clean["image_paths"]]
    (tmp_path / "a.json").write_text(json.dumps([clean]))
    (tmp_path / "b.json").write_text(json.dumps([untidy]), encoding="utf-8-sig")
    first, second = read_ring_data(tmp_path)
    assert first.items == second.items != ()


def test_real_records_load_and_their_missing_frames_are_named(cli, real_data):
    active, passive = read_ring_data(real_data / "sate-excerpt")
    assert (len(active.items), len(passive.items), active.problems, passive.problems) == (5, 2, (), ())
    assert passive.items[1].question.passive_views == (4, 2, 1)
    message = cli("check", real_data / "sate-excerpt", expected_exit=2).stderr
    assert "item 16: frame images/MM-OR/037_TKA/1/view_1.jpg is missing" in message
