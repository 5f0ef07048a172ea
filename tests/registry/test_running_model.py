"""Random days of a run, held to the model in running_model.py. The seeds are fixed."""

from registry.registry_tools import keep
from registry.running_model import WEIGHTS, Day

from harness import each_seed


@each_seed(3, slow=57, everywhere=2)
def test_a_restart_loads_the_live_jobs_newest_sound_save(run, seed):
    if seed % 2:
        keep(run, last=2)
    day = Day(run, seed)
    for happening in day.chance.choices(list(WEIGHTS), WEIGHTS.values(), k=60):
        print(happening.__name__)
        happening(day)
        day.check()
    day.restart()
