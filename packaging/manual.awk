# Typesets one --help text as roff. `command` is its command, or empty for the overview.

function escaped(text,    parts, count, i) {
    count = split(text, parts, "\\")
    text = parts[1]
    for (i = 2; i <= count; i++)
        text = text "\\e" parts[i]
    gsub(/-/, "\\-", text)
    gsub(/'/, "\\(aq", text)
    return "\\&" text
}

# The state is "text", "list" (of options or commands) or "verbatim".
function enter(wanted) {
    if (state == wanted)
        return
    if (state == "verbatim")
        print ".fi"
    if (wanted == "text" || wanted == "verbatim")
        if (!after_heading)
            print ".PP"
    if (wanted == "verbatim")
        print ".nf"
    state = wanted
    after_heading = 0
}

function heading(macro, title) {
    enter("")
    print macro " " title
    section = title
    after_heading = 1
}

BEGIN {
    after_heading = 1
    if (command != "")
        heading(".SH", "STACKREEL " toupper(command))
}

/^$/ {
    blank = after_heading
    enter("")
    after_heading = blank
    next
}

/^Usage: / {
    enter("verbatim")
    print escaped(substr($0, 8))
    usage_line = NR
    next
}

usage_line && NR == usage_line + 1 && /^       / {
    print escaped(substr($0, 8))
    usage_line = NR
    next
}

/^[A-Z][^.]*:$/ && length($0) < 60 {
    heading(".SS", escaped(substr($0, 1, length($0) - 1)))
    next
}

/^  +-/ && !/^        / && section !~ /Example/ || /^  [a-z]/ && section ~ /Commands/ {
    enter("list")
    sub(/^ +/, "")
    gap = match($0, section ~ /Commands/ ? " +" : "  +")
    print ".TP\n.B " escaped(gap ? substr($0, 1, gap - 1) : $0)
    if (gap)
        print escaped(substr($0, gap + RLENGTH))
    next
}

/^ / && state == "list" {
    sub(/^ +/, "")
    print escaped($0)
    next
}

{
    enter(/^ / ? "verbatim" : "text")
    print escaped(/^  / ? substr($0, 3) : $0)
}

END {
    enter("")
}
