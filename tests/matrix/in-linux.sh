#!/bin/sh
# What linux.sh runs in the virtual machine, from tests/e2e: the scenarios, once in each setting.
#
# Usage: in-linux.sh full|short [TEST...]
set -eu
form=$1
shift

# listed SETTING: the names and patterns on that setting's lines.
listed() {
    awk -v setting="$1" '!/^#/ && index("," $1 ",", "," setting ",") { print $2 }' \
        "../matrix/linux-$form.txt"
}

# tests_for SETTING
tests_for() {
    for name in $(listed "$1" | grep -v '^!'); do
        listed "$1" | grep -qxF "!$name" || echo "${name%.py}"
    done
}

# run_tests SETTING TEST...
run_tests() {
    setting=$1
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
}

status=0
for setting in ${STACKREEL_MATRIX_SETTINGS:-root user1 user2 user3}; do
    echo "== Linux $(uname -r), $setting"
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
