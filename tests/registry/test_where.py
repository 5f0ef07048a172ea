"""GET /v1/runs?where=: conditions on configs and curves."""

import math
import operator
import random
import re
from decimal import Decimal
from json import dumps

from harness import curl


def found(server, project, *where, sort="name", **query):
    return [item["name"] for item in server.items("/v1/runs", project=project, where=where, sort=sort, **query)]


def configure(server, project, **configs):
    for name, config in configs.items():
        server.run(project, name).patch(json={"config": config}).ok()


def log(server, project, name, values, metric="loss", **query):
    rows = [{"step": step, metric: value} for step, value in enumerate(values)]
    server.run(project, name).post("metrics", json=rows, **query).ok()


def test_values_compare_by_what_they_mean(server, project):
    configure(
        server,
        project,
        nested={"optim": {"lr": 0.001, "betas": [0.9, 1.0]}, "amp": True, "clip": math.inf, "seed": 2**64 - 1},
        flat={"optim.lr": 0.01, "optim": {"lr": 5}, "amp": 1, "clip": math.nan, "seed": 2**64 - 2, "day": "2026-03-01"},
        strings={"optim.lr": "1e-3", "amp": "True", "clip": "None", "seed": "1000"},
        other={"clip": None, "optim": "adam w", "day": "2025-12-31"},
    )
    expected = {
        "config.optim.lr=1e-3": "nested strings",
        " config.optim.lr == .0010 ": "nested strings",
        'config.optim.lr="1e-3"': "strings",
        "config.optim.lr>0.001": "flat",
        "config.optim.lr!=0.001": "flat",
        "config.optim.lr=5": "",
        "config.optim.betas=[0.9, 1]": "nested",
        "config.optim=adam w": "other",
        "config.optim!='adam w'": "flat nested",
        "config.amp=true": "nested strings",
        "config.amp=1": "flat",
        "config.clip=None": "other strings",
        "config.clip!=null": "flat nested",
        "config.clip=NaN": "flat",
        "config.clip>1e308": "nested",
        "config.clip<=inf": "nested",
        "config.seed=18446744073709551615": "nested",
        'config.day>="2026"': "flat",
        "config.absent!=1": "",
    }
    assert {where: " ".join(found(server, project, where)) for where in expected} == expected
    typed = server.get(f"/v1/runs?project={project}&where=config.seed=1e+03").ok()
    assert [item["name"] for item in typed["items"]] == ["strings"]


def test_a_filter_follows_changes_of_a_config_and_of_the_one_that_is_inherited(server, project):
    configure(server, project, own={"lr": 2}, empty={}, heir=None)
    for lr in (1, 3):
        server.patch(f"/v1/projects/{project}", json={"config": {"lr": lr, "seed": 7}}).ok()
        assert found(server, project, f"config.lr={lr}", "config.seed=7") == ["heir"]
    assert found(server, project, "config.lr=1") == found(server, project, "config.lr=2", "config.seed=7") == []
    server.run(project, "own").patch(json={"notes": "the config stays"}).ok()
    assert found(server, project, "config.lr=2") == ["own"]
    configure(server, project, own=None, heir={"lr": 4})
    assert [found(server, project, f"config.lr={lr}") for lr in (2, 3, 4)] == [[], ["own"], ["heir"]]
    server.run(project, "heir").delete().ok()
    assert [found(server, project, "config.lr=4", state=state) for state in ("active", "trashed")] == [[], ["heir"]]
    server.patch(f"/v1/projects/{project}", json={"config": None}).ok()
    assert found(server, project, "config.lr=3") == []


def test_a_metric_means_the_value_that_ranks_in_that_direction(server, project):
    log(server, project, "dipped", [9, 1, 3], "eval/loss.v2")
    log(server, project, "diverged", [4, math.nan], "eval/loss.v2")
    server.run(project, "scored").save(1, metrics={"eval/loss.v2": 1.5})
    log(server, project, "silent", [0])
    expected = {
        "m.%s<2": "dipped scored",
        "m.%s>=4": "dipped diverged",
        "m.%s=3": "dipped",
        "m.%s!=3": "diverged scored",
        "last.%s>2": "dipped",
        "last.%s=NaN": "diverged",
        "min.%s>2": "diverged",
        "max.%s<2": "scored",
    }
    assert {where: " ".join(found(server, project, where % "eval/loss.v2")) for where in expected} == expected
    (item,) = server.items("/v1/runs", project=project, where=["m.loss<1", "m.loss>-1"])
    assert item["metrics"] == {"loss": {"count": 1, "last_step": 0, "last": 0, "min": 0, "max": 0}}
    log(server, project, "dipped", [9], "eval/loss.v2", attempt="rewound")
    assert found(server, project, "m.eval/loss.v2<2") == ["scored"]


def test_a_filter_combines_with_search_order_and_pages(server, project):
    for name, loss in {"x-c": 1, "x-a": 3, "x-b": 2, "y-d": 0, "x-out": 0}.items():
        log(server, project, name, [loss])
    configure(server, project, **{name: {project: name != "x-out"} for name in ("x-c", "x-a", "x-b", "y-d", "x-out")})
    configure(server, project, **{"x-silent": {project: True}, "x-silent-out": {}})
    orders = {
        "name": "x-a x-b x-c x-silent",
        "-created_at": "x-silent x-b x-a x-c",
        "updated_at": "x-c x-a x-b x-silent",
        "m.loss": "x-c x-b x-a x-silent",
        "-m.loss": "x-a x-b x-c x-silent",
    }
    where = f"config.{project}=true"
    for sort, names in orders.items():
        assert found(server, project, where, sort=sort, q="/x-", limit=3) == names.split()
    configure(server, f"{project}-2", elsewhere={project: True})
    assert found(server, project, where) == ["x-a", "x-b", "x-c", "x-silent", "y-d"]
    assert found(server, None, where) == ["elsewhere", "x-a", "x-b", "x-c", "x-silent", "y-d"]


def test_punctuation_is_only_ever_text(server, project):
    texts = ["it's", 'a"b', "a\\", "100%s%n", "%", "_", "$1", "$.* ? (@ > 0)", "' OR ''='", "{a,b}", "a<=b", "模型"]
    configure(server, project, all={text: text for text in texts}, decoy=dict.fromkeys(texts, "x"))
    server.run(project, "all").post("metrics", json={"step": 0} | dict.fromkeys(texts, 1)).ok()
    for text in map(dumps, texts):
        assert found(server, project, f"config.{text}={text}") == ["all"], text
        assert found(server, project, f"m.{text}=1") == ["all"], text
    assert found(server, project, "config.it's=it's", "config.%=%", "config.a\\='a\\'") == ["all"]


def test_what_is_too_large_to_ask_for_is_stored_and_hides_nothing_else(server, project):
    deep = 1
    for _ in range(16):
        deep = {"d": deep}
    config = dumps({"text": "ab" * 50_000, "list": [0] * 5000, "k" * 300: 1, "k" * 256: 2, "lr": 1} | deep)
    # The number is past what PostgreSQL's numeric holds, and Python will not parse the replies that show it.
    body = f'{{"config": {config[:-1]}, "digits": {"9" * 200_000}}}}}'
    curl("-f", "-X", "PATCH", "--data-binary", "@-", server.run(project).url, stdin=body.encode())
    where = ["config.lr=1", 'config.text>"abab"', "config.text!=abab", "config.list!=[0]", "config.digits!=9"]
    where += [f"config.{'k' * 256}=2", f"config{'.d' * 16}=1"]
    listed = curl("-f", server.origin + server.target("/v1/runs", project=project, where=where))
    configure(server, project, run=None)  # other tests list all runs of this server
    assert b'"name":"run"' in listed.stdout.replace(b" ", b"")


def test_a_bad_condition_is_refused_with_a_hint(server):
    reasons = {
        "neither": ["", "lr>1", "config>1"],
        "no name": ["config.=1", "m.<1"],
        "no operator": ["config.lr", "config.lr!1", 'config."a"b=1'],
        "no value": ["config.lr=", "m.loss< "],
        "more than one operator": ["config.lr=>1", "config.lr<>1", "config.a=1 and config.b=2"],
        "not closed": ['config.a="b', "config.'a=1", 'config.a="b\\'],
        "not a JSON string": ['config.a="\\q"', 'config.a="\\u0000"'],
        "goes on": ['config.a="b" c'],
        "not a number": ["config.lr>0.0o1", "config.lr>1e9999", "m.loss<low", 'm.loss<"1"', "m.loss=true"],
        "no order": ["config.a>true", "config.a<[1]", "m.loss<NaN"],
        "not JSON": ["config.a=[1,"],
        "an object": ["config.a={}"],
        "more than 256": [f"config.{'k' * 257}=1"],
        "too long": [f"m.{'k' * 257}=1"],
        "limit is 1024": ["config.a=" + "b" * 1016],
        "limit is 8": [["config.a=1"] * 9],
    }
    for reason, filters in reasons.items():
        for where in filters:
            error = server.get("/v1/runs", where=where).fails(400)
            assert reason in error["message"], where
            assert error["hint"], where
    assert server.items("/v1/runs", where=["config.absent=" + "b" * 1010] * 8) == []


ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
SIGNS = ["=", "!=", *ORDERS]
NUMBERS = [0, 1, 1.0, -2.5, 0.001, 1e22, 2**64 - 1, math.inf, -math.inf]
TEXTS = ["", "adam", "Adam", "é", "1", "1e-3", "inf", "nan", "True", "null", "[1]"]
UNORDERED = [True, False, None, math.nan, [1], [1.0, "a"]]


def flattened(config):
    """Level by level; the first spelling of a key counts."""
    flat, queue = {}, list(config.items())
    for key, value in queue:
        flat.setdefault(key, value)
        if isinstance(value, dict):
            queue += [(f"{key}.{name}", member) for name, member in value.items()]
    return flat


def as_number(value):
    text = value if isinstance(value, str) else dumps(value)
    return Decimal(text) if re.fullmatch(r"-?([\d.]+(e[-+]?\d+)?|inf|Infinity)", text) else None


def member_meets(value, sign, operand):
    if sign == "!=":
        return not member_meets(value, "=", operand)
    compare = ORDERS.get(sign, operator.eq)
    if isinstance(value, float) and not math.isfinite(value):
        value = dumps(value)
    if isinstance(operand, str):
        return isinstance(value, str) and compare(value.encode(), operand.encode())
    if isinstance(operand, list):
        return value == operand
    if as_number(operand) is None:
        return value is operand or value in (dumps(operand), str(operand))
    return as_number(value) is not None and compare(as_number(value), as_number(operand))


def curve_meets(points, prefix, sign, operand):
    if prefix == "m":
        prefix = {"<": "min", ">": "max"}.get(sign[0], "last")
    values = points[-1:] if prefix == "last" else sorted(filter(math.isfinite, points), reverse=prefix == "max")
    return bool(values) and {"=": operator.eq, "!=": operator.ne, **ORDERS}[sign](values[0], operand)


def test_random_filters_agree_with_a_model(server, project):
    rng = random.Random(17)

    def draw_config(depth=0):
        return {
            key: draw_config(depth + 1) if depth < 2 and rng.random() < 0.3 else rng.choice(NUMBERS + TEXTS + UNORDERED)
            for key in rng.sample(["a", "b", "a.b", "b.a"], 3)
        }

    def draw_condition():
        sign = rng.choice(SIGNS)
        if rng.random() < 0.25:
            prefix, number = rng.choice(["m", "last", "min", "max"]), rng.choice([0, 1, 2, math.inf])
            return f"{prefix}.loss{sign}{number}", lambda _, points: curve_meets(points, prefix, sign, number)
        key = rng.choice(["a", "b", "a.b", "b.a", "a.b.a"])
        operand = rng.choice(NUMBERS + TEXTS + ([] if sign in ORDERS else UNORDERED * 2))
        text = f"config.{key}{sign}{dumps(operand)}"
        return text, lambda flat, _: key in flat and member_meets(flat[key], sign, operand)

    inherited = draw_config()
    server.patch(f"/v1/projects/{project}", json={"config": inherited}).ok()
    runs = {}
    for name in (f"run{number:02}" for number in range(24)):
        config = draw_config() if rng.random() < 0.9 else None
        points = rng.choices([0, 1, 2, math.inf, math.nan], k=rng.randrange(4))
        configure(server, project, **{name: config})
        if points:
            log(server, project, name, points)
        runs[name] = flattened(config or inherited), points

    matches = 0
    for _ in range(150):
        texts, tests = zip(*(draw_condition() for _ in range(rng.choice([1, 1, 2, 3]))), strict=True)
        expected = [name for name, facts in runs.items() if all(test(*facts) for test in tests)]
        assert found(server, project, *texts) == expected, texts
        matches += bool(expected)
    assert matches > 50
