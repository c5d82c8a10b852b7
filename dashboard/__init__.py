"""The Django project and its one app. Importing it starts nothing, so `diagnose` stays quick."""

import gc

# A large poll builds a million objects that stay alive. At Python's default of 700, looking through
# them for garbage takes a quarter of its time. Every command, server and worker imports this.
gc.set_threshold(10_000)
