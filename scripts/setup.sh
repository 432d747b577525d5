# Sourced by demo.sh and test.sh: install vidtag from this checkout into .venv, with the extras in $1.
cd "$(dirname "${BASH_SOURCE[0]}")/.."
[[ -x .venv/bin/pip ]] || "${PYTHON:-python$(<.python-version)}" -m venv .venv
source .venv/bin/activate
pip install --quiet --editable ".${1:-}"
