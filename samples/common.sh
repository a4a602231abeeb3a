# shellcheck shell=sh
# What demo.sh and fleet.sh share. It needs STACKREEL_ROOT.

# shellcheck source=packaging/debian-packages.sh
. "$STACKREEL_ROOT/packaging/debian-packages.sh"

heading() {
    printf '\n== %s\n' "$1"
}

# Shows a command as it would be typed, then runs it.
show() {
    printf '$'
    for word in "$@"; do
        case $word in
        *' '*) printf ' "%s"' "$word" ;;
        *) printf ' %s' "$word" ;;
        esac
    done
    echo
    "$@"
}

# Builds, unless STACKREEL_BUILD names a finished build. Sets `programs`, and puts that on PATH.
use_stackreel() {
    if [ -z "${STACKREEL_BUILD:-}" ]; then
        heading "Build"
        STACKREEL_BUILD=$STACKREEL_ROOT/build
        # shellcheck disable=SC2086 # a list of words
        install_missing $BUILD_PACKAGES curl
        build_stackreel "$STACKREEL_BUILD"
    fi
    programs=$(cd "$STACKREEL_BUILD/bin" && pwd)
    PATH=$programs:$PATH
}
