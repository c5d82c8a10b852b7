"""The Django project and its one app. Importing it starts nothing, so `diagnose` stays quick."""

import gc

# A large poll builds a million objects that stay alive. At Python's default of 700, looking through
# them for garbage takes a quarter of its time. Every command, server and worker imports this.
# A full collection still comes every million or so, which bounds a worker's garbage.
gc.set_threshold(100_000, 5, 1)
