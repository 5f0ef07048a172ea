"""ckpt log --follow, and ckpt webhook."""

import contextlib
import json

from harness.receiver import Answer, Receiver


def test_follow_starts_a_few_events_back_and_survives_a_crash(lone_ckpt, make_server):
    server = make_server()
    other_node = make_server.node(server)
    lone_ckpt.env["CKPT_URL"] = server.url
    run = other_node.run("p", "a")
    for step in range(3):
        run.save(step)
    of_run = lone_ckpt.start("log", "p/a", "--follow", "-n", "2")
    of_all = lone_ckpt.start("log", "--follow", "--json", "--action", "saved")
    of_run.says("following p/a")
    of_all.says("following every project")

    other_node.run("p", "b").save(3)
    of_all.says('"step":3')
    server.kill()
    run.save(4, tag="prod")
    server.start()
    last = run.save(5)["id"]
    of_run.says(f"saved           p/a: local saved step 5 ({last:.8}).\n")
    of_all.says(last)

    lines = [line.split() for line in of_run.output.splitlines() if " p/a: " in line]
    assert [(words[1], words[-2]) for words in lines] == [
        ("saved", "1"),
        ("saved", "2"),
        ("saved", "4"),
        ("tagged", "4"),
        ("saved", "5"),
    ]
    assert [json.loads(line)["step"] for line in of_all.output.splitlines() if line.startswith("{")] == [3, 4, 5]


def test_a_follower_that_gives_up_says_where_to_go_on(lone_ckpt, make_server):
    server = make_server()
    lone_ckpt.env["CKPT_URL"] = server.url
    server.run("p").save(1)
    follower = lone_ckpt.start("log", "p", "-f", "--retry-for", "0s")
    follower.says("following p")
    server.stop()
    after = follower.ends(8).rpartition("--after ")[2].strip()

    server.start().run("p").save(2)
    follower = lone_ckpt.start("log", "p", "-f", "--after", after)
    follower.says("saved step 2")
    assert "saved step 1" not in follower.output


def test_log_refuses_what_makes_no_sense(ckpt):
    assert "--follow" in ckpt.fails(2, "log")
    assert "--follow" in ckpt.fails(2, "log", "p", "--action", "saved")
    assert "needs a project" in ckpt.fails(2, "log", "-f", "-n", "3")
    assert "Did you mean saved?" in ckpt.fails(2, "log", "-f", "--action", "save")


def test_webhooks_from_creation_to_removal(lone_ckpt, make_server):
    ckpt = lone_ckpt
    ckpt.env["CKPT_URL"] = make_server("--webhook-hosts", "127.0.0.1").url
    with contextlib.closing(Receiver(Answer(), Answer(404, body=b"channel_not_found"))) as receiver:
        options = ["--format", "slack", "-p", "team-*", "--action", "alerts,new_best", "--action", "tagged"]
        made = ckpt("webhook", "create", "-", *options, stdin=receiver.url + "\n")
        [hook] = ckpt.json("webhook", "ls")
        assert made.stdout.startswith("whsec_")
        assert hook["id"] in made.stderr
        assert (hook["projects"], hook["actions"]) == (["team-*"], ["alerts", "new_best", "tagged"])
        assert ckpt("webhook", "ls").stdout.splitlines()[1].split()[:3] == [hook["id"], "127.0.0.1", "slack"]

        assert "answered 204" in ckpt("webhook", "test", hook["id"]).stdout
        assert f"is testing webhook {hook['id']}" in receiver.posts[0].json["text"]
        assert "404 channel_not_found" in ckpt.fails(1, "webhook", "test", hook["id"])
        rows = ckpt("webhook", "ls", hook["id"]).stdout.splitlines()[1:]
        assert [row.split()[1:3] for row in rows] == [["test", "failed"], ["test", "delivered"]]

        assert receiver.secret_path not in ckpt.fails(2, "webhook", "rm", receiver.url)
        ckpt("webhook", "rm", hook["id"])
        assert ckpt.json("webhook", "ls") == []
