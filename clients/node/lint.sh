#!/usr/bin/env bash
# Checks the Node client's style and types.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"
# shellcheck source=clients/node/tools.sh
source tools.sh

eslint --max-warnings 0 .
tsc --noEmit
