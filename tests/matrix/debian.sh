# shellcheck shell=sh
# Packages of any Debian release, whichever one this machine runs.

DEBIAN_KEYRING=/usr/share/keyrings/debian-archive-keyring.gpg

mirror_in_apts_lists() {
    # shellcheck disable=SC2016 # apt's own variable
    apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | grep -m 1 .
}

# The archive that this machine's apt uses.
debian_mirror() {
    mirror_in_apts_lists && return
    as_root apt-get update -qq >&2 || true
    mirror_in_apts_lists || fail "apt's sources name no Debian mirror"
}

architecture_of_suite() {
    case $1 in
    *:*) echo "${1#*:}" ;;
    *) echo amd64 ;;
    esac
}

# debian_apt SUITE COMMAND ARGUMENT...: apt-get or apt-cache, with lists of its own for that release.
# A SUITE such as bookworm:arm64 is for that processor, and any other for amd64.
debian_apt() (
    state=$CACHE/apt/$1 command=$2 architecture=$(architecture_of_suite "$1")
    shift 2
    "$command" -qq -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=- \
        -o Dir::State::Lists="$state/lists" -o Dir::State::Status=/dev/null -o Dir::Cache="$state" \
        -o APT::Architecture="$architecture" -o APT::Architectures="$architecture" \
        -o Acquire::Languages=none -o Acquire::Retries=3 -o APT::Sandbox::User="$(id -un)" "$@"
)

# debian_update SUITE
debian_update() (
    mirror=$(debian_mirror)
    mkdir -p "$CACHE/apt/$1/lists/partial"
    echo "deb [signed-by=$DEBIAN_KEYRING] $mirror ${1%:*} main" >"$CACHE/apt/$1/sources.list"
    debian_apt "$1" apt-get update --error-on=any
)
