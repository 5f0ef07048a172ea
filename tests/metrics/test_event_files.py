"""POST R/metrics reads TensorBoard event files, and says what it left out."""

import itertools
import math
import random

import pytest
from metrics import event_builders as tb

LOSS = [[1, 4.0], [2, 3.0], [3, 2.0]]
RECORDS = [tb.record(event) for event in [tb.file_start(), *tb.curve("loss", LOSS)]]
STARTS = [0, *itertools.accumulate(map(len, RECORDS))]
FILE = b"".join(RECORDS)


def post(run, body, **query):
    """Returns the run's curves and the reply's notices."""
    reply = run.post("metrics", body, **query).ok(200)
    return run.get("metrics", points=10000).ok()["series"], " ".join(reply.get("notices", []))


def test_an_event_file_counts_against_the_memory_for_bodies(make_server):
    run = make_server("--max-body-memory", "1MiB").run()
    points = b"".join(tb.record(event) for event in tb.curve("loss", [(step, 1.0) for step in range(1000)]))
    assert run.post("metrics", FILE + points).ok(200)["points"] == 1000
    assert "--max-body-memory" in run.post("metrics", FILE + points * 10).fails(413, "too_large")["hint"]


def test_the_builder_s_checksum_is_the_published_one():
    assert tb.checksum(b"123456789") == (0xC78AB0E5).to_bytes(4, "little")


def test_a_plain_file_has_no_notice_keeps_its_times_and_can_be_sent_again(server, run):
    for _ in range(2):
        assert run.post("metrics", FILE, attempt="a").ok() == {
            "attempt": "a",
            "rows": 3,
            "points": 3,
            "ignored": [],
            "superseded_by": None,
        }
    stored = "SELECT step, value, extract(epoch FROM time)::float8 FROM metric_points WHERE project = %s ORDER BY 1"
    assert server.sql(stored, run.project) == [(*point, tb.TIME) for point in LOSS]


@pytest.mark.parametrize("raw", [False, True])
def test_every_dtype_is_read_with_metadata_only_on_its_first_value(run, raw):
    numbers = {dtype: [3, 200] if dtype.startswith("u") else [3, -100] for dtype in tb.DTYPES}
    numbers |= {"half": [2**-24, -1.5, math.inf, math.nan], "bfloat16": [-0.375, 2.0**100], "double": [0.1, -math.inf]}
    numbers |= {"int64": [-(2**40), 0], "uint64": [2**63, 1]}
    events = [
        tb.event(step, tb.tensor(dtype, dtype, number, raw=raw, plugin=None if step else "scalars"))
        for dtype in numbers
        for step, number in enumerate(numbers[dtype])
    ]
    numbers |= {"half": [2**-24, -1.5, "Infinity", "NaN"], "double": [0.1, "-Infinity"]}
    series, notices = post(run, tb.event_file(*events))
    assert {name: [float(v) if isinstance(v, int) else v for _, v in series[name]] for name in series} == numbers
    assert notices == ""


def test_what_is_no_scalar_or_has_no_name_is_skipped_and_said(run):
    values = [
        tb.image("digit", bytes(5000)),
        tb.tensor("other plugin", "float", 1, plugin="pr_curves"),
        tb.tensor("no plugin", "float", 1, plugin=None),
        tb.tensor("filled", "float", 1, shape=[2]),
        *(tb.simple(tag, 1) for tag in ["a\nb", b"\xff", b"a\0b", "x" * 257, ""]),
        tb.tensor("one element", "float", 7, shape=[1, 1]),
    ]
    reply = run.post("metrics", tb.event_file(tb.event(1, *values), tb.event(-5, tb.simple("early", 1)))).ok()
    assert run.get("metrics", points=10).ok()["series"] == {"one element": [[1, 7]]}
    assert reply["ignored"] == ["digit", "other plugin", "no plugin", "filled", "a?b", "?", "x" * 60, ""]
    others, names, negative = reply["notices"]
    assert "4 other values, such as 'digit'" in others
    assert "5 values with another tag, such as 'a?b'" in names
    assert "1 point at a negative step" in negative


def test_a_growing_file_can_be_sent_at_every_length(run):
    for length in range(4, len(FILE) + 1):
        series, notices = post(run, FILE[:length])
        assert series.get("loss", []) == LOSS[: sum(end <= length for end in STARTS[2:])]
        assert ("unfinished" in notices) == (length not in STARTS)


def test_a_changed_byte_costs_its_record_and_is_reported_with_the_offset(server):
    for place in range(STARTS[2], STARTS[3]):
        series, notices = post(server.run(), FILE[:place] + bytes([FILE[place] ^ 1]) + FILE[place + 1 :])
        assert series == {"loss": [LOSS[0], LOSS[2]]}
        assert f"record at byte {STARTS[2]} has a wrong checksum" in notices


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (bytes(100), "byte 0 has a wrong checksum"),
        (RECORDS[0] + RECORDS[1][:-1] + b"?", f"byte {STARTS[1]} has a wrong checksum"),
        (tb.record(tb.field(1, b"a training example")), "byte 0 is not a TensorBoard event"),
        (tb.record(tb.event(1, tb.simple("loss", 1))[:-1]), "byte 0 is not a TensorBoard event"),
    ],
)
def test_damage_that_leaves_no_scalar_is_refused(run, body, cause):
    assert cause in run.post("metrics", body).fails(400)["message"]
    run.get("metrics").fails(404)


def test_restarts_void_what_was_logged_past_them(server):
    def steps(*files):
        series, _ = post(server.run(), b"".join(files))
        return {name: [step for step, _ in points] for name, points in series.items()}

    def at(tag, *numbers):
        return tb.curve(tag, [(step, 1) for step in numbers])

    before = [*at("a", 1, 3, 5, 7), *at("b", 2, 6)]
    assert steps(tb.event_file(*before, tb.purge(5))) == {"a": [1, 3], "b": [2]}
    assert steps(tb.event_file(*before, *at("a", 3))) == {"a": [1, 3], "b": [2, 6]}
    assert steps(tb.event_file(*before, *at("a", 4))) == {"a": [1, 3, 4, 5, 7], "b": [2, 6]}
    files = [tb.event_file(*before), tb.event_file(*at("a", 4), time=tb.TIME + 1)]
    assert steps(*files) == steps(*reversed(files)) == {"a": [1, 3, 4], "b": [2, 6]}


def test_the_options_apply_to_event_files(server):
    shifted = {"val/loss": [[0, 3.0], [1, 2.0]]}
    assert post(server.run(), FILE, prefix="val/", step_offset=-2)[0] == shifted
    assert post(server.run(), FILE + tb.record(tb.purge(3)), name="x", step_offset=9)[0] == {"x": [[10, 4], [11, 3]]}
    assert post(server.run(), FILE, **{"from": 2, "to": 2}) == ({"loss": [LOSS[1]]}, "")
    series, notices = post(server.run(), FILE + tb.record(tb.event(1, tb.simple("x" * 256, 1))), prefix="p/")
    assert (list(series), "1 value with another tag" in notices) == (["p/loss"], True)


@pytest.mark.parametrize("seed", range(3))
def test_random_files_in_random_pieces_match_a_model(server, seed):
    rng = random.Random(seed)
    for _ in range(10):
        curves, files, ever = {tag: {} for tag in "abc"}, [], set()
        for number in range(rng.randint(1, 3)):
            events, seen = [], set()
            for _ in range(rng.randint(0, 25)):
                tag, step, value = rng.choice("abc"), rng.randrange(40), rng.randrange(100)
                if rng.random() < 0.05:
                    events.append(tb.purge(step))
                    voided = "abc"
                else:
                    written = tb.tensor(tag, rng.choice(list(tb.DTYPES)), value, raw=rng.random() < 0.5)
                    written = rng.choice([written, tb.simple(tag, value)])
                    events.append(tb.event(step, tb.image("i", rng.randbytes(rng.randrange(600))), written))
                    voided = tag if tag not in seen or (tag, step) in ever else ""
                for name in voided:
                    curves[name] = {at: held for at, held in curves[name].items() if at < step}
                if voided != "abc":
                    curves[tag][step] = value
                    seen.add(tag)
                    ever.add((tag, step))
            files.append(tb.event_file(*events, time=tb.TIME + number))
        rng.shuffle(files)
        body = b"".join(files)
        cuts = [0, *sorted(rng.sample(range(1, len(body)), 20)), len(body)]
        series, _ = post(server.run(), (body[start:end] for start, end in zip(cuts, cuts[1:])))
        assert series == {tag: sorted(map(list, points.items())) for tag, points in curves.items() if points}


@pytest.mark.parametrize("mebibytes", [100, pytest.param(1024, marks=pytest.mark.slow)])
@pytest.mark.once
def test_images_pass_through_without_being_held(make_server, mebibytes):
    server = make_server()
    run = server.run()
    post(run, FILE)
    before = server.resident_bytes()
    pictures = tb.record(tb.event(4, tb.image("digit", bytes(2**20)), tb.simple("beside", 1)))
    series, notices = post(run, itertools.chain([FILE], itertools.repeat(pictures, mebibytes)))
    assert series == {"loss": LOSS, "beside": [[4, 1]]}
    assert f"{mebibytes} other values" in notices
    assert server.resident_bytes() - before < 16 * 2**20


def test_the_limits_on_points_and_text_still_hold(make_server):
    run = make_server("--max-json-size", "64K").run()
    many = tb.record(tb.event(1, *(tb.simple(f"m{number}", 1) for number in range(1000)))) * 1001
    assert "from=STEP" in run.post("metrics", many).fails(413, "too_large")["hint"]
    text = b"step,loss\n" + b"1,2\n" * 20000
    for body in (text, iter([text])):
        assert "--max-json-size" in run.post("metrics", body).fails(413, "too_large")["hint"]
    run.get("metrics").fails(404)
