"""Timing small requests on a connection that stays open."""

import json
import statistics
import time


class Link:
    """A run's requests, with none of the checks that the tests' client makes."""

    def __init__(self, run):
        self.run = run
        self.connection = run.connect()

    def ask(self, method, path, body=None, **query):
        """The reply's bytes."""
        data = json.dumps(body) if isinstance(body, dict | list) else body
        self.connection.request(method, self.run.target(path, **query), data)
        reply = self.connection.getresponse()
        text = reply.read()
        assert reply.status < 300, (method, path, text)
        return text

    def close(self):
        self.connection.close()


def milliseconds(work, *arguments):
    started = time.monotonic()
    work(*arguments)
    return (time.monotonic() - started) * 1000


def by_turns(works, rounds, average=statistics.median):
    """The milliseconds of each work(round). They take turns of five, so that a busy machine slows all alike."""
    times: list[list[float]] = [[] for _ in works]
    for first in range(0, rounds, 5):
        for work, own in zip(works, times, strict=True):
            own.extend(milliseconds(work, number) for number in range(first, min(first + 5, rounds)))
    return [average(own) for own in times]
