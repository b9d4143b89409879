# The stage that uses oamp as other projects do, from outside the checkout.

# consume NAME PROGRAM [CMAKE_OPTION...]: builds tests/consumer/PROGRAM.cpp and runs it.
consume() {
  echo "consumer: $1"
  cmake -S "$outside/consumer" -B "$outside/$1" --log-level=WARNING -DPROGRAM="$2" "${@:3}"
  cmake --build "$outside/$1"
  prints_version "$outside/$1/consumer"
}

prints_version() {
  local printed
  printed=$("$1")
  [[ $printed == "$version" ]] || fail "$1 printed '$printed', not the version $version"
}

stage_consumers() {
  outside=$(mktemp -d)
  trap 'rm -rf "$outside"' EXIT
  cp -r tests/consumer "$outside/"
  mkdir "$outside/source"
  cp -r CMakeLists.txt LICENSE cmake include examples bench tests "$outside/source/"
  cd "$outside"
  git -C source init -q -b main
  git -C source add .
  git -C source -c user.name=oamp -c user.email=oamp@example.invalid commit -qm source

  cmake -S source -B tree --log-level=WARNING
  cmake --install tree --prefix first_place >/dev/null
  mv first_place installed
  (cd tree && cpack >/dev/null && tar xzf oamp-*.tar.gz -C ..)
  export PKG_CONFIG_PATH=$outside/installed/share/pkgconfig
  version=$(pkg-config --modversion oamp)

  consume installed_eigen3 recovery -DCMAKE_PREFIX_PATH="$outside/installed" \
    -DCMAKE_BUILD_TYPE=Release
  consume archive_eigen5 recovery -DCMAKE_PREFIX_PATH="$outside/oamp-$version;$newest" \
    -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_COMPILER="$newest_gxx" \
    -DCMAKE_EXE_LINKER_FLAGS=-static-libstdc++
  consume with_mpi minimal -DCMAKE_PREFIX_PATH="$outside/installed" -DCOMPONENT=mpi
  [[ $(consume unknown minimal -DCMAKE_PREFIX_PATH="$outside/installed" -DCOMPONENT=nonsense 2>&1) == \
    *"the component nonsense"* ]] || fail "find_package accepted an unknown component"
  consume fetch_content minimal -DOAMP_GIT_URL="file://$outside/source"
  consume subdirectory minimal -DOAMP_FOLDER="$outside/source"

  echo "consumer: pkg-config"
  g++ -std=c++20 $(pkg-config --cflags oamp) consumer/minimal.cpp -o with_pkg_config
  prints_version ./with_pkg_config
  echo "consumer: bare -I"
  clang++-14 -std=c++20 -O2 "${warnings[@]}" -Isource/include -isystem "$newest/include/eigen3" \
    consumer/recovery.cpp -o bare
  prints_version ./bare
}
