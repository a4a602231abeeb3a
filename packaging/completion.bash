# Completion for stackreel. Commands, options and their choices come from --help, and kinds,
# phases, spans, hosts and tags from the database on the command line, so nothing here needs to be
# kept up to date. A server is never asked.

# Offers the lines of standard input that start with $1. They may come from a profile, so they are
# quoted and never expanded, as `compgen -W` would.
_stackreel_offer() {
    local line quoted
    while IFS= read -r line; do
        printf -v quoted %q "$line"
        [[ $line && $quoted == "$1"* ]] && COMPREPLY+=("$quoted")
    done
    return 0
}

_stackreel_commands() {
    "$1" --help 2>/dev/null | sed -n '/^Commands:/,/^$/s/^  \([a-z-]*\) .*/\1/p'
}

# The options of command $2, a line each, without their descriptions.
_stackreel_options() {
    "$1" help "$2" 2>/dev/null | sed -nE '/^Examples:/,$d; s/^ {2,6}(-([^ ]| [^ ])*).*/\1/p'
}

# Runs a query on the first database on the command line.
_stackreel_ask() {
    local word magic
    for word in "${COMP_WORDS[@]:2}"; do
        if [[ -f $word && -r $word ]] && read -rN6 magic <"$word" && [[ $magic == SQLite ]]; then
            "$1" query "$word" "$2" --format tsv --no-header 2>/dev/null
            return
        fi
    done
}

# What may follow option $3 of command $2; nothing for a file or free text.
_stackreel_values() {
    case $3 in
    --kind) _stackreel_ask "$1" 'select kind from kinds' ;;
    --per) echo second && _stackreel_ask "$1" 'select kind from kinds' ;;
    --*phase) _stackreel_ask "$1" 'select distinct name from phases' ;;
    --*host) _stackreel_ask "$1" 'select distinct host from recordings' ;;
    --*tag) _stackreel_ask "$1" "select distinct key || '=' || value from recording_tags" ;;
    --span) _stackreel_ask "$1" 'select distinct name from spans' ;;
    --*)
        "$1" help "$2" 2>/dev/null | grep -oE -m1 -e "$3 [a-z]+(\|[a-z]+)+" | cut -d' ' -f2 |
            tr '|' '\n'
        ;;
    esac
}

_stackreel() {
    local program=${1/#\~/$HOME} word=$2 previous=$3 command=${COMP_WORDS[1]} i
    COMPREPLY=()
    for ((i = 2; i < COMP_CWORD; i++)); do
        if [[ ${COMP_WORDS[i]} == -- ]]; then
            [[ $command == record ]] && declare -F _command_offset >/dev/null &&
                _command_offset $((i + 1))
            return 0
        fi
    done

    # Bash makes three words of KEY=VALUE.
    local sign=$((COMP_CWORD - 1))
    [[ ${COMP_WORDS[COMP_CWORD]} != = ]] || sign=$COMP_CWORD

    if ((sign > 3)) && [[ ${COMP_WORDS[sign]} == = && ${COMP_WORDS[sign - 2]} == --*tag ]]; then
        _stackreel_offer "${word#=}" < <(_stackreel_values "$program" "$command" --tag |
            KEY=${COMP_WORDS[sign - 1]} awk -F= '$1 == ENVIRON["KEY"] { print substr($0, length($1) + 2) }')
    elif ((COMP_CWORD == 1)); then
        _stackreel_offer "$word" < <(_stackreel_commands "$program" && printf '%s\n' help --help --version)
    elif [[ $command == help ]]; then
        _stackreel_offer "$word" < <(_stackreel_commands "$program")
    elif [[ $word == -* ]]; then
        _stackreel_offer "$word" < <(_stackreel_options "$program" "$command" |
            grep -oE -e '--[a-z][a-z-]*' && echo --help)
    else
        _stackreel_offer "$word" < <(_stackreel_values "$program" "$command" "$previous")
    fi
}

complete -o default -F _stackreel stackreel
