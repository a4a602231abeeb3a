#!/bin/sh
# Runs a command as root under one of Debian's kernels, in an emulated machine without a network.
#
# Usage: tests/matrix/vm.sh [OPTION...] KERNEL COMMAND [ARGUMENT...]
#   KERNEL          linux6.1 or linux6.12; or for AArch64, aarch64 (6.1) or aarch64-16k (6.12)
#   --paranoid N    sets kernel.perf_event_paranoid, which is 3 in these kernels
#   --user          runs the command as nobody, who may use sudo
#   --write DIR     lets the command write to this folder
#   --counted       makes time pass by instructions, 2 ns each, on one processor. It is slower, but
#                   neither the emulator's own work nor this machine's load shows in any clock.
#                   Without it there are two processors, whose timers miss some interrupts
#   --timeout S     ends the machine after this many seconds; 3600 by default
#
# The command sees this machine's files read-only, but /tmp, /run and the home folders are empty
# and writable. The checkout, the build and the current folder are there wherever they lie, and
# the build's programs are on PATH. The exit status is the command's. /proc/cmdline has the word
# stackreel.matrix, by which tests that must not run on a real machine know where they are.
#
# On AArch64 the root is that of aarch64-root.sh, and the build is the cross-build. The compilers
# there are stand-ins, which have the cross compilers of this machine do the work.
set -eu
STACKREEL_ROOT=$(cd "$(dirname "$0")/../.." && pwd -P)
# shellcheck source=tests/matrix/common.sh
. "$STACKREEL_ROOT/tests/matrix/common.sh"
# shellcheck source=tests/matrix/kernel.sh
. "$MATRIX/kernel.sh"

paranoid=3 user='' writable='' timeout=3600 processors='-smp 2'
while :; do
    case ${1:-} in
    --paranoid) paranoid=$2 && shift ;;
    --user) user='setpriv --reuid=nobody --regid=nogroup --clear-groups' ;;
    --write) writable="$writable$(realpath -e "$2")
" && shift ;;
    --counted) processors='-smp 1 -icount shift=1' ;;
    --timeout) timeout=$2 && shift ;;
    -*) fail "unknown option $1" ;;
    *) break ;;
    esac
    shift
done
[ $# -ge 2 ] || fail "usage: $0 [OPTION...] KERNEL COMMAND [ARGUMENT...]"
kernel=$1
shift

prepare_kernel "$kernel"

work=$(mktemp -d)
server='' machine='' compilers=''
# shellcheck disable=SC2317 # a trap calls it
clean_up() {
    for process in $machine $server $compilers; do
        kill "$process" 2>/dev/null || true
    done
    wait
    rm -rf "$work"
}
trap clean_up EXIT
trap 'exit 130' HUP INT TERM
mkdir "$work/initramfs" "$work/view"

# The second serial port takes the output, the third the status, and the fourth calls for a compiler.
case $kernel in
aarch64*)
    BUILD=$ARM_BUILD root=$ARM_ROOT console=ttyAMA0
    # SVE's registers are short and signatures simple, for speed. perf 6.1 cannot have SVE and a PMU.
    emulator="qemu-system-aarch64 -machine virt,gic-version=3
        -cpu ${STACKREEL_AARCH64_CPU:-max,pauth-impdef=on,sve-max-vq=2,sme=off,pmu=off}
        -chardev stdio,id=output -chardev file,id=status,path=$work/status
        -chardev pipe,id=compilers,path=$work/compilers -serial file:$work/kernel.log
        -device pci-serial-4x,chardev2=output,chardev3=status,chardev4=compilers"
    mkdir -p "$BUILD"
    chmod 755 "$work"
    mkdir -m 777 "$work/jobs"
    mkfifo "$work/compilers.in" "$work/compilers.out"
    "$MATRIX/cross-compilers.sh" "$work/jobs" <>"$work/compilers.out" 1<>"$work/compilers.in" &
    compilers=$! writable="$writable$work/jobs
"
    preparation="$(quoted "$MATRIX/stand-in.sh" --install "$work/jobs")"
    scratch=TMPDIR=/run/scratch
    ;;
*)
    root='' console=ttyS0 preparation='' scratch=''
    emulator="qemu-system-x86_64 -machine q35 -cpu Nehalem
        -serial file:$work/kernel.log -serial stdio -serial file:$work/status"
    ;;
esac

cat >"$work/initramfs/job" <<END
set -e
echo $(quoted "$paranoid") >/proc/sys/kernel/perf_event_paranoid
$preparation
cd $(quoted "$(pwd -P)")
exec $user env -i HOME=/tmp LANG=C.UTF-8 $scratch \
    $(quoted "STACKREEL_BUILD=$BUILD" "PATH=$BUILD/bin:/usr/sbin:/usr/bin:/sbin:/bin" "$@")
END
printf '%s\n' "$STACKREEL_ROOT" "$BUILD" "$(pwd -P)" "$writable" | grep -vxE '/?|/tmp' |
    LC_ALL=C sort -u >"$work/initramfs/folders"
make_initramfs "$kernel" "$work/initramfs" "$root" >"$work/initramfs.cpio"

(
    IFS='
'
    set -f
    # shellcheck disable=SC2086 # a list of lines
    set -- unshare --mount "$MATRIX/share.sh" "$work/socket" "$(id -gn)" "$work/view" $writable
    [ "$(id -u)" = 0 ] || set -- sudo "$@"
    exec "$@" >"$work/server.log" 2>&1
) &
server=$!
until [ -w "$work/socket" ]; do
    [ -d /proc/$server ] || fail "cannot share the files: $(cat "$work/server.log")"
    sleep 0.1
done

# shellcheck disable=SC2086 # a list of words
timeout --foreground "$timeout" $emulator -nodefaults -no-user-config -display none \
    -nic none -no-reboot -accel tcg $processors -m 4G \
    -object memory-backend-memfd,id=memory,size=4G,share=on -machine memory-backend=memory \
    -chardev socket,id=files,path="$work/socket" -device vhost-user-fs-pci,chardev=files,tag=host \
    -kernel "$CACHE/$kernel/vmlinuz" -initrd "$work/initramfs.cpio" \
    -append "console=$console quiet panic=-1 mitigations=off tsc=reliable stackreel.matrix" </dev/null &
machine=$!
ending=0
wait $machine || ending=$?
machine=''
[ $ending != 124 ] || fail "$kernel did not finish in $timeout s"
if [ ! -s "$work/status" ]; then
    tail -n 40 "$work/server.log" "$work/kernel.log" >&2
    fail "$kernel stopped before the command ended"
fi
exit "$(cat "$work/status")"
