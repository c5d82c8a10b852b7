"""The Django project and its one app. Importing it starts nothing, so `diagnose` stays quick."""
