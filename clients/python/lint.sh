#!/usr/bin/env bash
# Checks the Python client's style and types.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"
# shellcheck source=clients/python/tools.sh
source tools.sh

ruff check
ruff format --check
mypy --strict
