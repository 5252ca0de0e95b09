#!/usr/bin/env bash
# Usage: lint-js.sh BUILD. ESLint on all JavaScript; tsc on the product's own.
set -euo pipefail
modules=$(tests/tools/npm-install.sh .ci/lint "$1/lint")
NODE_PATH=$modules "$modules/.bin/eslint" --config .ci/lint/eslint.config.js preload cli tests docs \
    --no-error-on-unmatched-pattern
check_types() {
    local folder=$1 sources
    shift
    mapfile -t sources < <(find "$folder" -name '*.js')
    ((${#sources[@]} == 0)) ||
        "$modules/.bin/tsc" --allowJs --checkJs --noEmit --strict --skipLibCheck --target es2022 \
            --module node16 --typeRoots "$modules/@types" "$@" "${sources[@]}"
}
# The hook runs inside any traced Node, from 18 on.
check_types preload --lib es2022 --types node
check_types cli --lib es2022,dom,dom.iterable --moduleDetection legacy --types node
