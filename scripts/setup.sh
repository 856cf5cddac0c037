# shellcheck shell=bash
# Installing and building, for the scripts beside this file. All that it prints goes to standard
# error, which leaves standard output to results.

root=$(cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.." && pwd)
build=$root/build

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf '%s: %s\n' "${0##*/}" "$*" >&2
  exit 1
}

# Prints the comment at the top of the running script.
usage() { sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"; }

# install_packages JOB...: installs whatever packages.txt lists for these jobs and is missing. Of
# A|B it takes the first that apt has, unless one is installed.
install_packages() {
  local wanted missing=() package as_root=()
  mapfile -t wanted < <(awk -v jobs=" $* " \
    'index(jobs, " " $1 " ") { for (i = 2; i <= NF; i++) print $i }' \
    "$root/scripts/packages.txt" | sort -u)
  if ! command -v apt-get >/dev/null; then
    say "This system has no apt, so nothing is installed. It needs its own: ${wanted[*]}"
    return
  fi
  local installed
  installed=$(dpkg-query --show --showformat '${Package} ${db:Status-Status}\n')
  for package in "${wanted[@]}"; do
    grep -qxE "(${package//+/\\+}) installed" <<<"$installed" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  if ((EUID != 0)); then
    command -v sudo >/dev/null ||
      die "packages are missing, and there is no sudo. As root: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  say "Installing with ${as_root[*]:+sudo }apt-get: ${missing[*]}"
  local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive
    apt-get -qq -o DPkg::Lock::Timeout=120 -o Dpkg::Use-Pty=0)
  # One broken source fails the update, though the others may have all that is needed.
  "${apt[@]}" update >&2 || say "apt-get update failed; trying with the lists at hand"
  local k choice
  for k in "${!missing[@]}"; do
    [[ ${missing[k]} == *\|* ]] || continue
    for choice in ${missing[k]//|/ }; do
      ! apt-cache show "$choice" &>/dev/null || break
    done
    missing[k]=$choice
  done
  "${apt[@]}" install --yes --no-install-recommends "${missing[@]}" >&2
}

# configure [CMAKE_OPTION...]: a folder that exists keeps its generator and its other options.
configure() {
  local first=()
  [[ -e $build/CMakeCache.txt ]] || first=(-G Ninja -DLANDRACE_TESTS=OFF)
  cmake -S "$root" -B "$build" --log-level=NOTICE "${first[@]}" "$@" >&2
}

# compile TARGET...
compile() {
  say "Building in $build"
  cmake --build "$build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "$@" >&2
}

# python_environment FOLDER INSTALLER PACKAGE...: INSTALLER is a function such as with_pip. The
# folder is made again only when its list changes or its making was cut short.
python_environment() {
  local folder=$1 installer=$2
  shift 2
  local recipe="$folder: $*"
  [[ -x $folder/bin/python && $(cat "$folder/recipe" 2>/dev/null) == "$recipe" ]] && return
  say "Installing into $folder, ${installer/_/ }: $*"
  rm -rf "$folder"
  "$installer" "$folder" "$@" >&2 || return
  echo "$recipe" >"$folder/recipe"
}

with_pip() {
  python3 -m venv "$1" && "$1/bin/python" -m pip install --quiet --no-compile "${@:2}"
}

with_micromamba() {
  micromamba create --yes --quiet --no-pyc --override-channels --channel conda-forge \
    --prefix "$1" "${@:2}"
}
