#!/usr/bin/env bash
# Usage: install-packages.sh GROUP...   (build, test)
# Installs those Debian or Ubuntu packages of each group that are missing. GCC 16 and Node 26 are taken as given.
set -euo pipefail

wanted=()
for group; do
    case $group in
    build)
        wanted+=(libc6-dev pkg-config clang-22 libbpf-dev libelf-dev libdw-dev libzstd-dev libzydis-dev
            libglib2.0-dev libjansson-dev libcmark-dev libncurses-dev libmicrohttpd-dev)
        # Ubuntu ships bpftool with its kernel tools.
        if grep -qs '^ID=ubuntu' /etc/os-release; then wanted+=(linux-tools-generic); else wanted+=(bpftool); fi
        ;;
    test)
        wanted+=(libcmocka-dev libuv1-dev libjemalloc2 jq wrk tmux curl iproute2 procps util-linux bsdutils binutils
            git time zsh zstd man-db dpkg-dev bpftrace prometheus chromium shellcheck clang-format-22 clang-tidy-22
            libclang-rt-22-dev)
        ;;
    *) echo "unknown group: $group" >&2; exit 2 ;;
    esac
done

command -v dpkg-query >/dev/null || { echo "Not Debian or Ubuntu. Install your system's: ${wanted[*]}" >&2; exit 1; }
missing=()
for package in "${wanted[@]}"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
done
((${#missing[@]})) || exit 0

as_root=()
((EUID == 0)) || as_root=(sudo)
echo "Installing ${missing[*]}"
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
