"""Diagnoses and incidents, written out for people and for programs."""
