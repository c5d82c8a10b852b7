"""Diagnosis of AWS capacity shortfalls. Imports neither Django nor Celery."""
