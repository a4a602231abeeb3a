#!/busybox sh
# shellcheck shell=dash
# The virtual machine's first process. It takes the host's files as its root, runs /job there and
# powers off. vm.sh writes /job, /folders and /root-folder.
set -eu
/busybox mkdir -p /bin /dev /proc /host /guest
/busybox --install -s /bin
export PATH=/bin
mount -t devtmpfs none /dev
mount -t proc none /proc
for module in /modules/*.ko; do
    [ ! -f "$module" ] || insmod "$module"
done
mount -t virtiofs host /host
read -r root </root-folder
if [ -z "$root" ]; then
    mount --rbind /host/root /guest
else
    # This root lacks the folders that are mounted below, and a test may install a package in it.
    mkdir /changes
    mount -t tmpfs -o mode=755 none /changes
    mkdir /changes/files /changes/work
    mount -t overlay -o "lowerdir=/host/root$root,upperdir=/changes/files,workdir=/changes/work" \
        none /guest
fi

mount -t proc none /guest/proc
mount -t sysfs none /guest/sys
mount -t cgroup2 none /guest/sys/fs/cgroup
# As an init system does. Until the first such write, no cgroup gets the controller perf_event.
echo +pids >/guest/sys/fs/cgroup/cgroup.subtree_control
mount -t devtmpfs none /guest/dev
mkdir /dev/pts /dev/shm
mount -t devpts -o ptmxmode=666 none /guest/dev/pts
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
for folder in dev/shm tmp var/tmp; do
    mount -t tmpfs none "/guest/$folder"
done
# With the home folders empty, any user can reach a checkout in one of them.
for folder in run root home; do
    mount -t tmpfs -o mode=755 none "/guest/$folder"
done
while IFS= read -r folder; do
    mkdir -p "/guest$folder"
    mount --rbind "/host/root$folder" "/guest$folder"
done </folders

mkdir /guest/run/sudoers.d
echo 'nobody ALL=(ALL) NOPASSWD: ALL
Defaults !fqdn, !use_pty, !syslog, !pam_session, !pam_acct_mgmt' >/guest/run/sudoers.d/nobody
mount --bind /guest/run/sudoers.d /guest/etc/sudoers.d
hostname localhost
ip link set lo up
cp /job /guest/run/job

# A chroot would not do: the kernel denies user namespaces inside one.
# The second serial port takes the output and the third the status. stty waits until all is sent.
cp /busybox /guest/run/busybox
# shellcheck disable=SC2016 # for the inner shell
exec switch_root /guest /run/busybox sh -c '
    exec 3<>/dev/ttyS1 4<>/dev/ttyS2
    stty raw <&3
    stty raw <&4
    /bin/sh /run/job </dev/null >&3 2>&3 3>&- 4>&-
    echo $? >&4
    stty raw <&3
    stty raw <&4
    /run/busybox poweroff -f'
