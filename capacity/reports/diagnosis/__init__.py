"""The output of `nodegap diagnose` and `nodegap explain`, one module for each format."""
