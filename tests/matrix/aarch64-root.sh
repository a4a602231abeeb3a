# shellcheck shell=sh disable=SC2034 # the variables are for the scripts that source this
# Debian's arm64 packages, unpacked but not configured. The folder is the cross compilers' sysroot,
# and the root of the emulated machine.

ARM_SUITE=bookworm:arm64
ARM_ROOT=$CACHE/aarch64-root
ARM_BUILD=$(realpath -m "${STACKREEL_AARCH64_BUILD:-$BUILD/aarch64}")

# The libraries of the build, and the least that a test runs.
ARM_PACKAGES="$(echo "$BUILD_PACKAGES" | grep -o '[^ ]*-dev') libcmocka-dev
busybox-static coreutils dash findutils grep libstdc++6 python3 redis-server sed tar util-linux"

# unpack_for_arm PACKAGE_FILE...: it uses the current folder.
unpack_for_arm() {
    database=$ARM_ROOT/var/lib/dpkg
    for file; do
        # shellcheck disable=SC2016 # dpkg's own variables
        name=$(dpkg-deb --show --showformat '${Package}:${Architecture}:${Multi-Arch}' "$file")
        case $name in *:same) name=${name%:*} ;; *) name=${name%%:*} ;; esac
        # apt then knows what is there, and so does dpkg in the emulated machine.
        dpkg-deb --fsys-tarfile "$file" | tar -C "$ARM_ROOT" --keep-directory-symlink \
            --exclude=./usr/share/doc --exclude=./usr/share/locale --exclude=./usr/share/man -xv |
            sed 's,^\./$,/.,; s,^\.,,; s,/$,,' >"$database/info/$name.list"
        rm -rf control
        dpkg-deb --control "$file" control
        for part in shlibs symbols; do
            [ ! -f control/$part ] || mv control/$part "$database/info/$name.$part"
        done
        sed '1a Status: install ok installed' control/control >>"$database/status"
        echo >>"$database/status"
    done
    # The cross linker would follow an absolute link out of the root.
    find "$ARM_ROOT/usr/lib" -lname '/*' | while read -r link; do
        target=$ARM_ROOT$(readlink "$link" | sed 's,^/lib,/usr&,')
        ln -sfn "$(realpath -ms --relative-to="${link%/*}" "$target")" "$link"
    done
}

# What the packages' scripts would have made, as far as the tests need it.
start_arm_root() (
    mkdir -p "$ARM_ROOT"
    cd "$ARM_ROOT" || exit
    mkdir -p dev etc/sudoers.d home proc root run sys tmp usr/bin usr/lib usr/sbin var/tmp \
        etc/pam.d var/lib/dpkg/info var/lib/dpkg/updates var/log
    ln -sf usr/bin usr/lib usr/sbin .
    cp /usr/share/base-passwd/passwd.master etc/passwd
    cp /usr/share/base-passwd/group.master etc/group
    echo '127.0.0.1 localhost' >etc/hosts
    ln -s busybox usr/bin/awk
    for stage in account auth session session-noninteractive; do
        echo "${stage%-*} required pam_permit.so" >etc/pam.d/common-$stage
    done
    echo 1 >var/lib/dpkg/info/format
    touch var/lib/dpkg/status
)

# Bytecode is the same for every processor, and the emulated machine would make it anew at each boot.
compile_python_modules() {
    ! command -v python3.11 >/dev/null ||
        python3.11 -m compileall -q -s "$ARM_ROOT" -p / -x '/(test|lib2to3|distutils|pydoc_data)/' \
            "$ARM_ROOT/usr/lib/python3.11"
}

# install_for_arm PACKAGE...: adds those that are missing, with all that they depend on.
install_for_arm() (
    mkdir -p "$CACHE"
    exec 9>"$ARM_ROOT.lock"
    flock 9
    [ -f "$ARM_ROOT/var/lib/dpkg/status" ] || start_arm_root
    missing=
    for package; do
        grep -qxF "Package: $package" "$ARM_ROOT/var/lib/dpkg/status" || missing="$missing $package"
    done
    [ -n "$missing" ] || return 0
    debian_update "$ARM_SUITE"
    downloads=$(mktemp -d "$CACHE/downloads.XXXXXX")
    trap 'rm -rf "$downloads"' EXIT
    # Without usr-is-merged, apt would choose usrmerge and Perl.
    # shellcheck disable=SC2086 # a list of words
    debian_apt "$ARM_SUITE" apt-get install --yes --download-only --no-install-recommends \
        -o Dir::State::Status="$ARM_ROOT/var/lib/dpkg/status" -o Dir::Cache::Archives="$downloads" \
        -o Debug::NoLocking=1 usr-is-merged $missing
    cd "$downloads" || exit
    unpack_for_arm ./*.deb
    compile_python_modules
)

prepare_arm_root() {
    install_missing debian-archive-keyring g++-aarch64-linux-gnu
    # shellcheck disable=SC2086 # a list of words
    install_for_arm $ARM_PACKAGES
}

# configure_for_arm [CMAKE_ARGUMENT...]: configures $ARM_BUILD.
configure_for_arm() {
    prepare_arm_root
    # shellcheck disable=SC2086 # a list of words
    install_missing $BUILD_PACKAGES
    cmake -S "$STACKREEL_ROOT" -B "$ARM_BUILD" -G Ninja --log-level=WARNING \
        --toolchain "$MATRIX/aarch64.cmake" -DCMAKE_SYSROOT="$ARM_ROOT" -DSTACKREEL_TESTS=ON \
        -DSTACKREEL_WERROR=ON "$@"
}
