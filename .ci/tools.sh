# Shared by the scripts in this folder. Both functions keep standard output for results.

# need COMMAND PACKAGE installs a Debian package if its command is missing.
need() {
  command -v "$1" >/dev/null && return
  if ! command -v apt-get >/dev/null; then
    echo "$1 is needed: install it and try again" >&2
    return 1
  fi
  local as_root=()
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$2" >&2
}

# classpath POM FILE resolves a Maven project's dependencies and writes their class path to a file.
classpath() {
  need javac default-jdk-headless
  need mvn maven
  # Runs that download at once would spoil each other's files.
  flock "${BASH_SOURCE[0]}" mvn --batch-mode --quiet --file "$1" -Dmdep.outputFile="$2" \
    org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath >"$2.log" 2>&1 ||
    { cat "$2.log" >&2; return 1; }
}
