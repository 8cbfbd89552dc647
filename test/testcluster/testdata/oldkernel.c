/*
 * oldkernel KIND COMMAND...: runs a command, and all that it starts, as on an older or stricter kernel.
 *
 * "no-pidfd" lacks pidfd_open. Under "unpollable-pidfd" that gives /proc/PID, which takes
 * signals but is always readable. Both lack close_range and clone3. "no-perf" refuses
 * perf_event_open as kernel.perf_event_paranoid=3 does, but to root too.
 */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define ON(call, action) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), BPF_STMT(BPF_RET | BPF_K, action)
#define MISSING (SECCOMP_RET_ERRNO | ENOSYS)

static void answer_pidfd_open(int listener)
{
	struct seccomp_notif call = { 0 };
	char path[32];

	if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
		return;
	snprintf(path, sizeof(path), "/proc/%d", (int)call.data.args[0]);
	int fd = open(path, O_RDONLY);
	struct seccomp_notif_addfd copy = { .id = call.id, .srcfd = fd, .newfd_flags = O_CLOEXEC };
	struct seccomp_notif_resp reply = { .id = call.id };
	if (fd < 0)
		reply.error = -ESRCH;
	else if ((reply.val = ioctl(listener, SECCOMP_IOCTL_NOTIF_ADDFD, &copy)) < 0)
		reply.error = -errno;
	ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &reply);
	close(fd);
}

union rights {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

/* Answers until no process is left under the filter, whose listener comes over the socket. */
static _Noreturn void supervise(int socket)
{
	union rights control;
	struct msghdr message = { .msg_control = &control, .msg_controllen = sizeof(control) };
	struct pollfd listener = { .events = POLLIN };

	setsid();
	dup2(socket, 0);
	closefrom(1);
	if (recvmsg(0, &message, 0) < 0 || message.msg_controllen == 0)
		_exit(1);
	memcpy(&listener.fd, CMSG_DATA(&control.header), sizeof(int));
	while (poll(&listener, 1, -1) > 0 && !(listener.revents & POLLHUP))
		answer_pidfd_open(listener.fd);
	_exit(0);
}

static int load_filter(struct sock_filter *code, size_t bytes, unsigned flags)
{
	struct sock_fprog program = { bytes / sizeof(*code), code };

	if (geteuid() != 0)
		prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	int listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
	if (listener < 0)
		err(1, "seccomp");
	return listener;
}

static void refuse_perf(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		ON(SYS_perf_event_open, SECCOMP_RET_ERRNO | EACCES),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	load_filter(code, sizeof(code), 0);
}

static int install_filter(unsigned pidfd_open_action, unsigned flags)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		ON(SYS_pidfd_open, pidfd_open_action),
		ON(SYS_close_range, MISSING),
		ON(SYS_clone3, MISSING),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	return load_filter(code, sizeof(code), flags);
}

static void install_supervised_filter(void)
{
	union rights control = { .header = { .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS } };
	struct msghdr message = { .msg_control = &control, .msg_controllen = sizeof(control) };
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		err(1, "socketpair");
	if (fork() == 0) {
		if (fork() == 0) /* so that the command has no child that it does not know of */
			supervise(ends[1]);
		_exit(0);
	}
	wait(NULL);
	int listener = install_filter(SECCOMP_RET_USER_NOTIF, SECCOMP_FILTER_FLAG_NEW_LISTENER);
	memcpy(CMSG_DATA(&control.header), &listener, sizeof(int));
	if (sendmsg(ends[0], &message, 0) < 0)
		err(1, "sendmsg");
}

int main(int argc, char **argv)
{
	if (argc > 2 && strcmp(argv[1], "no-pidfd") == 0)
		install_filter(MISSING, 0);
	else if (argc > 2 && strcmp(argv[1], "unpollable-pidfd") == 0)
		install_supervised_filter();
	else if (argc > 2 && strcmp(argv[1], "no-perf") == 0)
		refuse_perf();
	else
		errx(2, "usage: oldkernel no-pidfd|unpollable-pidfd|no-perf COMMAND...");
	execvp(argv[2], argv + 2);
	err(127, "%s", argv[2]);
}
