# shellcheck shell=sh
# Debian's kernels, each with an initramfs that can mount this machine's files.

# shellcheck source=tests/matrix/debian.sh
. "$MATRIX/debian.sh"
# shellcheck source=tests/matrix/aarch64-root.sh
. "$MATRIX/aarch64-root.sh"

# describe_kernel NAME: sets its suite, flavour and version.
describe_kernel() {
    case $1 in
    linux6.1) suite=bookworm flavour=cloud-amd64 version=6.1 ;;
    linux6.12) suite=trixie flavour=cloud-amd64 version=6.12 ;;
    aarch64) suite=bookworm:arm64 flavour=cloud-arm64 version=6.1 ;;
    aarch64-16k) suite=trixie:arm64 flavour=arm64-16k version=6.12 ;;
    *) fail "no kernel is called '$1'; there are linux6.1, linux6.12, aarch64 and aarch64-16k" ;;
    esac
}

# copy_modules UNPACKED_PACKAGE FOLDER: numbered in the order of loading.
copy_modules() (
    release=$(basename "$1"/lib/modules/*)
    depmod --basedir "$1" "$release"
    needed=$(modprobe --dirname "$1" --set-version "$release" --config /dev/null --show-depends \
        --all virtio_pci virtiofs overlay)
    number=10
    for module in $(echo "$needed" | awk '$1 == "insmod" && !seen[$2]++ { print $2 }'); do
        case $module in
        *.xz) xz -dc "$module" ;;
        *) cat "$module" ;;
        esac >"$2/$number.ko"
        number=$((number + 1))
    done
)

# fetch_kernel NAME: leaves vmlinuz and modules/ in $CACHE/NAME.
fetch_kernel() (
    [ ! -d "$CACHE/$1" ] || return 0
    describe_kernel "$1"
    debian_update "$suite"
    package=$(debian_apt "$suite" apt-cache depends "linux-image-$flavour" |
        sed -n 's/^ *Depends: \(linux-image-.*\)/\1/p')
    case $package in
    "linux-image-$version."*) ;;
    *) fail "$suite's kernel is '$package', not $version" ;;
    esac

    work=$(mktemp -d "$CACHE/$1.XXXXXX")
    trap 'rm -rf "$work"' EXIT
    cd "$work" || exit
    debian_apt "$suite" apt-get download "$package"
    dpkg-deb --extract ./*.deb package
    [ -e package/lib ] || ln -s usr/lib package/lib
    mkdir -p kernel/modules
    cp package/boot/vmlinuz-* kernel/vmlinuz
    copy_modules "$work/package" kernel/modules
    mv -T kernel "$CACHE/$1" || [ -d "$CACHE/$1" ]
)

# prepare_kernel NAME: gets it, and all that is needed to boot it.
prepare_kernel() {
    install_missing cpio debian-archive-keyring kmod mount sudo xz-utils
    case $1 in
    aarch64*)
        install_missing qemu-system-arm
        prepare_arm_root
        ;;
    *) install_missing busybox-static qemu-system-x86 ;;
    esac
    # Debian 12's qemu brings its own.
    [ -x /usr/lib/qemu/virtiofsd ] || install_missing virtiofsd
    fetch_kernel "$1"
}

# make_initramfs NAME FOLDER ROOT: prints an archive of what is in the folder, and what boots that
# kernel. ROOT is empty, or the folder that is to be the machine's root.
make_initramfs() (
    cp -r "$CACHE/$1/modules" "$3/bin/busybox" "$2"
    echo "$3" >"$2/root-folder"
    cp "$MATRIX/init.sh" "$2/init"
    cd "$2" || exit
    find . | cpio --quiet --create --format=newc --owner=0:0
)
