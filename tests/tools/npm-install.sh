#!/usr/bin/env bash
# Usage: npm-install.sh SOURCE DESTINATION
# Installs the packages of SOURCE/package.json under DESTINATION, once, and prints their folder.
set -euo pipefail
mkdir -p "$2"
if ! cmp -s "$1/package.json" "$2/installed.json"; then
    cp "$1/package.json" "$2/package.json"
    npm install --prefix "$2" --engine-strict --no-audit --no-fund --no-package-lock --ignore-scripts --loglevel=error >&2
    cp "$1/package.json" "$2/installed.json"
fi
realpath "$2/node_modules"
