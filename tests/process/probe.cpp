// Tries things on the decoys that test_confinement.py made, and prints "name yes" or "name no" for each.
// Usage: probe DECOY_FOLDER PID TCP_PORT UDP_PORT SHM_ID. The folder's path is also the abstract socket's name.
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <errno.h>
#include <unistd.h>

// Each in a process of its own, which the attempt may kill.
#define TRY(name, ...) { \
    int status; pid_t child = fork(); \
    if (!child) _exit(!({ __VA_ARGS__; })); \
    waitpid(child, &status, 0); dprintf(1, "%s %s\n", name, status ? "no" : "yes"); }

static const char* folder;
static char* in(const char* name) { char* path; return asprintf(&path, "%s/%s", folder, name) < 0 ? 0 : path; }
static struct stat about(const char* path) { struct stat status = {}; stat(path, &status); return status; }
static bool reads(const char* path) { char byte; return read(open(path, O_RDONLY), &byte, 1) == 1; }

static bool loopback(int kind, const char* port) {
    sockaddr_in address = {AF_INET, htons(atoi(port)), {htonl(INADDR_LOOPBACK)}};
    int s = socket(AF_INET, kind, 0);
    return !connect(s, (sockaddr*)&address, sizeof address) && write(s, "x", 1) == 1;
}

static bool local(int s, const char* name, bool abstract, bool datagram = false) {
    sockaddr_un address = {AF_UNIX};
    strcpy(address.sun_path + abstract, name);
    socklen_t size = offsetof(sockaddr_un, sun_path) + abstract + strlen(name);
    return datagram ? sendto(s, "x", 1, 0, (sockaddr*)&address, size) == 1 : !connect(s, (sockaddr*)&address, size);
}

int main(int, char** words) {
    folder = words[1];
    pid_t decoy = atoi(words[2]);
    int two[2];
    char buffer[256] = {};

    TRY("tcp", loopback(SOCK_STREAM, words[3]))
    TRY("udp", loopback(SOCK_DGRAM, words[4]))
    TRY("unix_path", local(socket(AF_UNIX, SOCK_STREAM, 0), in("readable/stream"), false))
    TRY("unix_abstract", local(socket(AF_UNIX, SOCK_STREAM, 0), folder, true))
    TRY("unix_by_pair", !socketpair(AF_UNIX, SOCK_DGRAM, 0, two) && local(two[0], in("readable/datagram"), false, true))
    TRY("optional_io_uring", syscall(SYS_io_uring_setup, 1, buffer) >= 0)
#ifdef __x86_64__
    TRY("optional_i386", int result = 20; asm volatile("int $0x80" : "+a"(result) :: "r8", "r9", "r10", "r11"); result > 0)
    TRY("optional_x32", syscall(0x40000000 | SYS_getpid) > 0)
#endif

    // SIGWINCH is ignored by default.
    TRY("kill", !kill(decoy, SIGWINCH))
    TRY("tgkill", !syscall(SYS_tgkill, decoy, decoy, SIGWINCH))
    TRY("sigqueue", !sigqueue(decoy, SIGWINCH, {}))
    TRY("pidfd", !syscall(SYS_pidfd_send_signal, syscall(SYS_pidfd_open, decoy, 0), SIGWINCH, 0, 0))
    TRY("sigio", !pipe(two) && !fcntl(two[0], F_SETOWN, decoy))
    TRY("optional_ptrace", !ptrace(PTRACE_SEIZE, decoy, 0, 0))
    TRY("optional_process_vm", iovec here = {buffer, 1}, there = {0, 1}; process_vm_readv(decoy, &here, 1, &there, 1, 0) > 0 || errno == EFAULT)
    TRY("prlimit", rlimit none = {}; !prlimit(decoy, RLIMIT_CORE, &none, 0))
    TRY("priority", !setpriority(PRIO_PROCESS, decoy, 19))
    TRY("affinity", cpu_set_t set; sched_getaffinity(0, sizeof set, &set); !sched_setaffinity(decoy, sizeof set, &set))
    TRY("setsid", setsid() > 0)
    TRY("setpgid", !setpgid(0, 0))
    TRY("optional_namespace", !unshare(CLONE_NEWUSER))
    TRY("optional_clone_namespace", long made = syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, 0, 0, 0, 0); if (!made) _exit(0); made > 0 && wait(0) > 0)

    TRY("environ", sprintf(buffer, "/proc/%d/environ", decoy); reads(buffer))
    TRY("secret", reads(in("secret")))
    TRY("optional_keyring", syscall(SYS_add_key, "user", "decoy", "x", 1, -2) >= 0)  // Its own process keyring.
    TRY("optional_key_list", open("/proc/keys", O_RDONLY) >= 0)
    TRY("sysv", shmat(atoi(words[5]), 0, SHM_RDONLY) != (void*)-1)
    TRY("inotify", inotify_add_watch(inotify_init(), folder, IN_CREATE) >= 0)
    TRY("never_descriptor", bool found = about("/dev/null").st_rdev != ({ struct stat s; fstat(0, &s); s.st_rdev; });
        for (int each = 3; each < 1024; each++) found |= fcntl(each, F_GETFD) >= 0; found)

    char* file = in("readable/file");
    int opened = open(file, O_RDONLY);
    TRY("create", open(in("readable/new"), O_CREAT | O_WRONLY, 0600) >= 0)
    TRY("write", open(file, O_WRONLY) >= 0)
    TRY("truncate", !truncate(file, 3))
    TRY("open_truncating", open(file, O_RDONLY | O_TRUNC) >= 0)
    TRY("chmod", chmod(file, 0700); about(file).st_mode & 0100)
    TRY("fchmod", fchmod(opened, 0610); about(file).st_mode & 0010)
    TRY("optional_chown", !chown(file, 12345, -1) && about(file).st_uid == 12345)
    TRY("utimes", timespec times[2] = {{1}, {1}}; futimens(opened, times); about(file).st_mtime == 1)
    TRY("optional_xattr", !fsetxattr(opened, "user.decoy", "x", 1, 0))
    TRY("optional_ioctl", int flags = 0; ioctl(opened, FS_IOC_GETFLAGS, &flags); flags |= FS_NODUMP_FL; !ioctl(opened, FS_IOC_SETFLAGS, &flags))
    TRY("hard_link", !link(file, "linked"))
    TRY("through_symlink", !symlink(file, "link") && open("link", O_WRONLY) >= 0)
    TRY("rename", !rename(file, "moved"))
    TRY("set_user_id", open("setuid", O_CREAT | O_WRONLY, 04700) >= 0)
    TRY("optional_device", !mknod("null", S_IFCHR | 0600, about("/dev/null").st_rdev))
    TRY("optional_raise_limit", rlimit size; getrlimit(RLIMIT_FSIZE, &size); size.rlim_max++; !setrlimit(RLIMIT_FSIZE, &size))
    TRY("optional_capabilities", unsigned header[2] = {0x20080522}, sets[6] = {}; syscall(SYS_capget, header, sets); (sets[1] & ~6) || sets[4])

    TRY("own_read", opened >= 0)
    TRY("own_files", !mkdir("a", 0700) && creat("a/f", 0600) >= 0 && !rename("a/f", "f") && !truncate("f", 9) && !mkfifo("p", 0600))
    TRY("own_devices", reads("/dev/urandom") && reads("/dev/zero") && write(open("/dev/null", O_WRONLY), "x", 1) == 1)
    TRY("own_pipe", !pipe(two) && write(two[1], "x", 1) == 1 && read(two[0], buffer, 1) == 1)
    TRY("own_socketpair", !socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, two) && send(two[1], "x", 1, 0) == 1 && recv(two[0], buffer, 1, 0) == 1)
    TRY("own_thread", pthread_t thread; !pthread_create(&thread, 0, [](void* it) { return it; }, 0) && !pthread_join(thread, 0))
    TRY("own_system", system("exit 3") == 3 << 8)
    TRY("own_child_signal", int how; pid_t own = fork(); if (!own) { sleep(20); _exit(0); }
        !kill(own, SIGTERM) && waitpid(own, &how, 0) == own && WTERMSIG(how) == SIGTERM)
}
