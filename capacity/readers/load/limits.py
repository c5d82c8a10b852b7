"""Caps on input, far above what real files need. docs/saved-files.md states them."""

MIB = 1024 * 1024
MAX_FILE_BYTES = 512 * MIB
MAX_TOTAL_BYTES = 2048 * MIB
MAX_YAML_CHARACTERS = 128 * MIB
MAX_FILES = 50_000
MAX_DEPTH = 100
MAX_CHARACTERS_WITH_LINES = 4 * MIB  # larger files are machine output: findings name no line

TOO_DEEP = f"the file is nested deeper than the limit of {MAX_DEPTH} levels"
