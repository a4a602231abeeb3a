# shellcheck shell=sh disable=SC2034 # the variables are for the scripts that source this
# What every part of the matrix needs. Source this file after setting STACKREEL_ROOT.

# shellcheck source=packaging/debian-packages.sh
. "$STACKREEL_ROOT/packaging/debian-packages.sh"

MATRIX=$STACKREEL_ROOT/tests/matrix
BUILD=$(realpath -m "${STACKREEL_BUILD:-$STACKREEL_ROOT/build}")
CACHE=$(realpath -m "${STACKREEL_MATRIX_CACHE:-$BUILD/matrix}")
PATH=$PATH:/usr/sbin:/sbin

fail() {
    echo "matrix: $*" >&2
    exit 1
}

# Prints its arguments as a shell would read them back.
quoted() {
    for word; do
        printf "'%s' " "$(printf '%s' "$word" | sed "s/'/'\\\\''/g")"
    done
}
