#!/bin/sh
# manual.sh STACKREEL OUTPUT [EMULATOR...]: writes the manual page from the command's own --help.
set -eu
stackreel=$1 output=$2
shift 2
emulator=$*

run() {
    $emulator "$stackreel" "$@"
}

typeset_help() {
    help=$(run help "$@")
    printf '%s\n' "$help" | awk -v command="${1:-}" -f "$(dirname "$0")/manual.awk"
}

version=$(run --version)
{
    cat <<END
.TH STACKREEL 1 "" "$version" "User Commands"
.nh
.ad l
.SH NAME
stackreel \\- profile native programs, and answer in SQL
.SH DESCRIPTION
END
    typeset_help
    for command in $(run --help | sed -n '/^Commands:/,/^$/s/^  \([a-z-]*\) .*/\1/p'); do
        typeset_help "$command"
    done
    cat <<'END'
.SH ENVIRONMENT
A
.BR clickhouse:// [ USER @] HOST:PORT / DATABASE
address, or
.B clickhouses://
for TLS, stands wherever a database is read.
.TP
.B STACKREEL_CLICKHOUSE_PASSWORD
The password for such an address.
.TP
.B STACKREEL_CLICKHOUSE_PASSWORD_FILE
A file that holds it.
.TP
.B STACKREEL_CLICKHOUSE_CA_FILE
The certificates to trust, in place of the system's.
.TP
.B STACKREEL_CLICKHOUSE_TIMEOUT
How many seconds to wait for an answer.
.SH EXIT STATUS
0 on success, 1 on failure, 2 on wrong usage, and 3 when
.B diff
finds a regression.
.B record
exits as the recorded command did.
.SH SEE ALSO
The full manual is installed under
.IR share/doc/stackreel .
END
} >"$output"
