# Shell functions shared by cmake/bootstrap, bench/compare and .ci/run.

# Installs those of the named Debian packages that are missing. Elsewhere it only names them.
install_packages() {
  if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu, so nothing is installed. The build needs your system's" \
      "equivalents of: $*"
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f='${db:Status-Status}\n' "$package" 2>/dev/null) =~ (^|$'\n')installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  echo "Installing missing packages: ${missing[*]}"
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "There is no sudo. As root, run: apt-get install ${missing[*]}" >&2
      return 1
    fi
    as_root=(sudo)
  fi
  # One unreachable third-party source fails the update, but need not stop the installation.
  "${as_root[@]}" apt-get update -qq || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# Makes the folder $1 hold the conda-forge packages that follow, unless it does already.
conda_environment() {
  local folder=$PWD/$1
  shift
  if [[ -f $folder/packages && $(<"$folder/packages") == "$*" ]]; then return; fi
  if ! command -v micromamba >/dev/null; then
    echo "micromamba is needed, to install from conda-forge: $*" >&2
    return 1
  fi
  echo "Installing from conda-forge: $*"
  rm -rf "$folder"
  micromamba create --quiet --yes --prefix "$folder" --channel conda-forge "$@"
  echo "$*" >"$folder/packages"
}

# Prints how many compilers to run at once: one a core, while each has 3 GiB of memory.
parallel_jobs() {
  local jobs bytes=0 limit
  jobs=$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)
  if [[ -r /proc/meminfo ]]; then
    bytes=$(($(awk '/^MemAvailable/ { print $2 }' /proc/meminfo) * 1024))
    limit=$(cat /sys/fs/cgroup/memory.max 2>/dev/null || true)
    if [[ $limit =~ ^[0-9]+$ ]] && ((limit < bytes)); then bytes=$limit; fi
    if ((bytes / (3 << 30) < jobs)); then jobs=$((bytes / (3 << 30))); fi
  fi
  echo $((jobs > 0 ? jobs : 1))
}

# Chooses the generator and the number of jobs, unless the environment already has.
choose_build_settings() {
  if command -v ninja >/dev/null; then export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}; fi
  export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(parallel_jobs)}
  export CTEST_PARALLEL_LEVEL=${CTEST_PARALLEL_LEVEL:-$CMAKE_BUILD_PARALLEL_LEVEL}
}

library_packages=(g++ cmake ninja-build libeigen3-dev)
tool_packages=(pkg-config libcli11-dev libfast-float-dev nlohmann-json3-dev libmatio-dev libstb-dev
  zlib1g-dev)
