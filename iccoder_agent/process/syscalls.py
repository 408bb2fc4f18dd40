"""The system calls that a confined child may make, as a seccomp filter.

It lists what is allowed, so a call that a later kernel adds is closed from the start. Anything else fails with ENOSYS,
on which libraries fall back to an older call: sockets, io_uring, tracing, pidfds, keyrings, System V and POSIX IPC,
mounts, inotify, the x32 ABI, and `clone3` and `openat2`, whose arguments a filter cannot see. A call through another
architecture's ABI kills the process. Which files the allowed calls reach is up to Landlock or the mounts.
"""

import errno
import functools
import os
import stat
import struct
import sys
from contextlib import suppress

_FREE = """
    read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek close close_range dup dup2 dup3
    pipe pipe2 sendfile splice tee copy_file_range fsync fdatasync fadvise64 readahead flock truncate ftruncate
    stat fstat lstat newfstatat statx statfs fstatfs access faccessat faccessat2 readlink readlinkat getdents getdents64
    getcwd chdir fchdir umask mkdir mkdirat rmdir rename renameat renameat2 link linkat symlink symlinkat unlink
    unlinkat
    poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2 eventfd eventfd2
    sendto recvfrom sendmsg recvmsg shutdown getsockname getpeername getsockopt setsockopt
    brk mmap munmap mremap mprotect madvise msync memfd_create membarrier get_mempolicy
    fork vfork execve execveat exit exit_group wait4 waitid futex set_tid_address set_robust_list rseq arch_prctl
    rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait sigaltstack signalfd4 pause
    restart_syscall
    time times gettimeofday clock_gettime clock_getres nanosleep clock_nanosleep alarm getitimer setitimer timer_create
    timer_settime timer_gettime timer_getoverrun timer_delete timerfd_create timerfd_settime timerfd_gettime
    getpid getppid gettid getpgrp getpgid getsid getuid geteuid getresuid getgid getegid getresgid getgroups capget
    setuid setreuid setresuid setgid setregid setresgid
    uname sysinfo getrandom getcpu getrlimit setrlimit getrusage getpriority sched_yield sched_getaffinity
    sched_getparam sched_getscheduler sched_get_priority_min sched_get_priority_max
"""
_SIGNALS = "kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo"
_SET_UP = "landlock_create_ruleset landlock_add_rule landlock_restrict_self capset setpgid"
_ANSWERS = {
    # Landlock does not govern these, and a filter cannot see whose file it is. Copying a file calls them, so they
    # succeed and do nothing.
    0: "chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat utime utimes futimesat utimensat",
    errno.EOPNOTSUPP: """
        getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr setxattr lsetxattr fsetxattr removexattr
        lremovexattr fremovexattr fallocate
    """,
    errno.ENOTTY: "ioctl",
    errno.EPERM: f"""
        socket socketpair connect bind setsid setpgid ptrace prlimit64 setpriority sched_setaffinity clone fcntl
        open openat creat mknod mknodat {_SIGNALS}
    """,
}

_INT = 0xFFFFFFFF
_NO_GROUP = 0x5A6B7C1D
_SET_ID = stat.S_ISUID | stat.S_ISGID
_CREATES = os.O_CREAT | 0o20000000  # And O_TMPFILE.
_NAMESPACES_OR_PARENT = 0x7E028000  # CLONE_NEW*, and CLONE_PARENT, which would make the child ours.

# A call is allowed if all the conditions of one row hold. Each is (argument, mask, value).
_Row = tuple[str, list[tuple[int, int, int]]]
_CONDITIONAL: list[_Row] = [
    ("clone", [(0, _NAMESPACES_OR_PARENT, 0)]),
    ("prlimit64", [(0, _INT, 0)]),
    ("sched_setaffinity", [(0, _INT, 0)]),
    ("setpriority", [(0, _INT, 0), (1, _INT, 0)]),
    ("kill", [(0, _INT, 0)]),  # Its own group.
    # Unix streams and packets. One end of a datagram pair could still send to any address.
    *(("socketpair", [(0, _INT, 1), (1, 0xF, kind)]) for kind in (1, 5)),
    # No set-user-ID file, which would hand our rights to another user.
    ("open", [(1, _CREATES, 0)]),
    ("open", [(2, _SET_ID, 0)]),
    ("openat", [(2, _CREATES, 0)]),
    ("openat", [(3, _SET_ID, 0)]),
    ("creat", [(1, _SET_ID, 0)]),
    ("mknod", [(1, 0o170000, stat.S_IFIFO)]),
    ("mknodat", [(2, 0o170000, stat.S_IFIFO)]),
    # Duplicates, flags, locks, pipe sizes and seals. Not F_SETOWN, which has the kernel send signals, nor leases.
    *(("fcntl", [(1, _INT, command)]) for command in (*range(8), 36, 37, 38, *range(1030, 1035))),
    # FIONREAD, FIONBIO, FIONCLEX and FIOCLEX.
    *(("ioctl", [(1, _INT, request)]) for request in (0x541B, 0x5421, 0x5450, 0x5451)),
    # The parent-death signal, thread names, further filters, reading capabilities, no_new_privs and names of mappings.
    *(("prctl", [(0, _INT, option)]) for option in (1, 2, 15, 16, 22, 23, 38, 39, 0x53564D41)),
]


def only_group(group: int) -> bytes:
    """A second filter, for `program(inherited=True)`: no process group but this one may be joined or made."""
    before, after = _around_the_group()
    return before + struct.pack("I", group) + after


@functools.cache
def _around_the_group() -> tuple[bytes, bytes]:
    """Assembling a filter takes as long as starting the child, so it is done once, with a gap."""
    from seccompy import Filter

    rules = Filter()
    rules.allow("setpgid", args={1: _NO_GROUP})
    rules.errno("setpgid", errno.EPERM)
    before, after = rules.program.split(struct.pack("I", _NO_GROUP))
    return before, after


@functools.cache
def program(*, signals: bool, inherited: bool) -> bytes:
    """`signals`: something else keeps them inside the sandbox. `inherited`: from the thread that sets up Landlock."""
    from seccompy import Action, ArgCmp, CmpOp, Filter, syscall_nr

    def native(names: str) -> list[int]:
        numbers = []
        for name in names.split():
            with suppress(ValueError):  # AArch64 has only the newer of two calls with one job.
                numbers.append(syscall_nr(name))
        return numbers

    if sys.maxsize < 1 << 32:
        raise OSError(errno.ENOSYS, "the filter would kill a 32-bit program")
    rules = Filter(Action.ERRNO | errno.ENOSYS)
    for number in native(f"{_FREE} {_SIGNALS if signals else ''} {_SET_UP if inherited else ''}"):
        rules.allow(number)
    for name, conditions in _CONDITIONAL:
        for number in native(name):
            rules.allow(number, args=[ArgCmp(index, CmpOp.MASKED_EQ, value, mask) for index, mask, value in conditions])
    for answer, names in _ANSWERS.items():
        for number in native(names):
            rules.errno(number, answer)
    return rules.program
