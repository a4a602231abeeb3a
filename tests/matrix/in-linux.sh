#!/bin/sh
# What linux.sh and aarch64.sh run in the virtual machine, from tests/e2e: the scenarios, once in each setting.
#
# Usage: in-linux.sh LIST [TEST...]
# A setting that ends in +pac has its programs compiled with -mbranch-protection=standard.
set -eu
list=$1
shift

# lines_of SETTING: without their first word.
lines_of() {
    awk -v setting="$1" '!/^#/ && ($1 == "all" || index("," $1 ",", "," setting ",")) &&
        sub(/^[^ ]* */, "")' "$list"
}

# listed SETTING: the names and patterns on that setting's lines.
listed() {
    lines_of "$1" | awk '{ print $1 }'
}

# left_out SETTING: the names after "!", with their reasons. A single test is reported as skipped.
left_out() {
    lines_of "$1" | sed -n 's/^!//p'
}

# tests_for SETTING
tests_for() {
    for name in $(listed "$1" | grep -v '^!'); do
        listed "$1" | grep -qxF "!$name" || echo "${name%.py}"
    done
}

# run_tests SETTING TEST...
run_tests() (
    setting=${1%+pac}
    STACKREEL_LEFT_OUT=$(left_out "$1") STACKREEL_AARCH64_FLAGS=''
    [ "$1" = "$setting" ] || STACKREEL_AARCH64_FLAGS=-mbranch-protection=standard
    export STACKREEL_LEFT_OUT STACKREEL_AARCH64_FLAGS
    shift
    set -- /usr/bin/python3 -B -m unittest -v "$@"
    if [ "$setting" = root ]; then
        echo 3 >/proc/sys/kernel/perf_event_paranoid
        STACKREEL_SETTINGS=^root/ "$@"
    else
        echo "${setting#user}" >/proc/sys/kernel/perf_event_paranoid
        # At the three levels, this one clock becomes each of the three ways of sampling.
        STACKREEL_SETTINGS=^user/ STACKREEL_CLOCKS=auto \
            setpriv --reuid=nobody --regid=nogroup --clear-groups "$@"
    fi
)

status=0
for setting in ${STACKREEL_MATRIX_SETTINGS:-root user1 user2 user3}; do
    echo "== Linux $(uname -r), $setting"
    [ $# != 0 ] || left_out "$setting" | sed 's/^/left out: /'
    names=${*:-$(tests_for "$setting")}
    # shellcheck disable=SC2086 # a list of words
    { run_tests "$setting" ${names:?} 2>&1 && touch "/run/$setting.passed"; } | tee /run/output
    count=$(sed -n 's/^Ran \([0-9]*\) tests\{0,1\} in .*/\1/p' /run/output | tail -n 1)
    verdict=$(tail -n 1 /run/output)
    skipped=$(echo "$verdict" | sed -n 's/.*skipped=\([0-9]*\).*/\1/p')
    [ -f "/run/$setting.passed" ] && [ "${count:-0}" -gt "${skipped:-0}" ] || status=1
    echo "== Linux $(uname -r), $setting: ${count:-0} tests, $verdict" >>/run/summary
done
cat /run/summary
exit $status
