#!/usr/bin/env bash
# Installs, into the folder given, the tools that tests/validators needs, from conda-forge and PyPI.
set -euo pipefail
mkdir -p "$1" && cd "$1"

micromamba create --quiet --yes --prefix "$PWD/conda" --channel conda-forge \
  opentofu=1.11.5 terraform-provider-aws=6.46.0 awscli=2.36.47
python3 -m venv pcluster
pcluster/bin/python -m pip install --quiet aws-parallelcluster==3.16.1
