"""What one run should hold, worked out apart from the server."""

from dataclasses import dataclass

DOUBTED = "ema.pt"  # a checkpoint with this file is not sound


@dataclass(eq=False)
class Saved:
    id: str
    attempt: int
    step: int
    files: dict
    loss: float
    abandoned: bool = False
    restored: bool = False

    @property
    def place(self):
        return self.attempt, self.step


class RunModel:
    """For a job that opens every attempt, saves only healthy regular checkpoints, and has one tag."""

    def __init__(self, keep_last):
        self.keep_last = keep_last
        self.complete = []
        self.deleted = []
        self.tagged = None
        self.resume = None  # until the newest attempt has saved
        self.attempt = -1

    @property
    def current(self):
        return sorted((saved for saved in self.complete if not saved.abandoned), key=lambda saved: saved.place)

    @property
    def latest(self):
        return self.current[-1] if self.current else None

    @property
    def best(self):
        return min(reversed(self.current), key=lambda saved: saved.loss, default=None)

    def open_attempt(self, resume):
        self.attempt += 1
        self.resume = resume
        for saved in self.complete + self.deleted:
            saved.abandoned |= not resume or saved.step > resume.step or saved.attempt > resume.attempt

    def add(self, saved):
        self.complete.append(saved)
        if saved.attempt == self.attempt:
            self.resume = None
        self.prune()

    def prune(self):
        if not self.keep_last or not self.latest:
            return
        named = [self.best, self.tagged, self.resume, *self.current[-self.keep_last :]]
        sound = [saved for saved in self.current if DOUBTED not in saved.files]
        named += [*sound[-1:], min(reversed(sound), key=lambda saved: saved.loss, default=None)]
        step = self.latest.step
        self.complete = [saved for saved in self.complete if saved in named or saved.restored or saved.step > step]
