"""Schedules polls, runs them and stores what they read."""
