# shellcheck shell=bash
# Shared by the scripts: each installs what it needs, once, and works from the project's root.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

# need COMMAND:PACKAGE... installs the Debian packages of the commands that are missing.
# It fails, naming them, where it cannot.
need() {
  local pair missing=()
  for pair in "$@"; do
    command -v "${pair%%:*}" >/dev/null || missing+=("${pair#*:}")
  done
  [ ${#missing[@]} -eq 0 ] || install_packages "${missing[@]}"
}

install_packages() {
  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  [ "$(id -u)" -eq 0 ] || as_root=(sudo "${as_root[@]}")
  if ! { "${as_root[@]}" apt-get update -qq && "${as_root[@]}" apt-get install -y -qq "$@"; } >&2; then
    echo "could not install with apt-get; please install: $*" >&2
    return 1
  fi
}

need_rust() {
  if ! command -v cargo >/dev/null; then
    echo "Rust 1.95 or later is needed; install it with rustup (https://rustup.rs)" >&2
    return 1
  fi
  need cc:build-essential
}

# virtualenv DIR REQUIREMENTS keeps DIR in step with a pinned list of Python packages.
virtualenv() {
  cmp -s "$2" "$1/installed.txt" && return
  need python3:python3 || return
  python3 -c 'import ensurepip' 2>/dev/null || install_packages python3-venv || return
  python3 -m venv --clear "$1" &&
    "$1/bin/pip" install --quiet --disable-pip-version-check --requirement "$2" &&
    cp "$2" "$1/installed.txt"
}

# node_modules DIR [FLAG...] keeps DIR's packages in step with its lock file.
node_modules() {
  cmp -s "$1/package-lock.json" "$1/node_modules/installed.json" && return
  need node:nodejs npm:npm &&
    npm --prefix "$1" ci --silent --no-audit --no-fund "${@:2}" &&
    cp "$1/package-lock.json" "$1/node_modules/installed.json"
}

# go_toolchain provides target/go/bin/go, of version 1.23 or later: the one on PATH, conda-forge's or
# Debian's. It puts that on PATH.
go_toolchain() {
  local root=$PWD/target/go
  local recent='go1\.(2[3-9]|[3-9][0-9])'
  if [ ! -x "$root/bin/go" ]; then
    rm -rf "$root"
    mkdir -p target
    if [[ $(go version 2>/dev/null) =~ $recent ]]; then
      ln -s "$(go env GOROOT)" "$root"
    elif command -v micromamba >/dev/null; then
      micromamba create -qy -p "$root" -c conda-forge go-nocgo=1.23 >&2
    elif install_packages golang-1.24-go; then
      ln -s /usr/lib/go-1.24 "$root"
    fi
  fi
  if [ ! -x "$root/bin/go" ]; then
    echo "SKIPPED the Go client: it needs Go 1.23 or later, or micromamba to fetch it" >&2
    return 1
  fi
  PATH=$root/bin:$PATH
}

# optional COMMAND... lets a step fail, except with CI=true.
optional() {
  "$@" || [ "${CI:-}" != true ]
}

# cargo_tool NAME VERSION puts a cargo subcommand on PATH. conda-forge's build saves compiling it.
cargo_tool() {
  local root=$PWD/target/$1-$2
  PATH=$root/bin:$PATH
  [ -x "$root/bin/$1" ] ||
    { command -v micromamba >/dev/null && micromamba create -qy -p "$root" -c conda-forge "$1=$2" >&2; } ||
    cargo install --locked --root "$root" "$1@$2"
}
