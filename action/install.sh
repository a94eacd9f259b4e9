#!/usr/bin/env bash
# Installs protodump apart from the job's own packages, and says where its Python is.
set -euo pipefail

venv=$RUNNER_TEMP/protodump
# On Windows, python3 may be a stub that only opens the store.
if [[ ${RUNNER_OS:-} == Windows ]]; then
  python -I -m venv "$venv"
  python=$venv/Scripts/python.exe
else
  python3 -I -m venv "$venv"
  python=$venv/bin/python
fi
extras=${PROTODUMP_EXTRAS:-}
extras=${extras//[[:space:]]/}
"$python" -I -m pip install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH${extras:+[$extras]}"
echo "python=$python" >>"$GITHUB_OUTPUT"
