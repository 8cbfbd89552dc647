/* The port in srun on which the nodes' servers join the head. */
#include <errno.h>
#include <netinet/in.h>
#include <unistd.h>

#include "shim.h"

static int listen_on(uint16_t *port)
{
	struct sockaddr_in6 any6 = { .sin6_family = AF_INET6, .sin6_port = htons(*port) };
	struct sockaddr_in any4 = { .sin_family = AF_INET, .sin_port = htons(*port) };
	const int no = 0, yes = 1;

	int fd = socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
	bool has6 = fd >= 0;
	if (has6)
		setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &no, sizeof(no));
	else
		fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return -1;
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));

	struct sockaddr *address = has6 ? (struct sockaddr *)&any6 : (struct sockaddr *)&any4;
	socklen_t size = has6 ? sizeof(any6) : sizeof(any4);
	if (bind(fd, address, size) < 0 || listen(fd, UINT16_MAX) < 0 || getsockname(fd, address, &size) < 0) {
		int error = errno;
		close(fd);
		errno = error;
		return -1;
	}
	*port = ntohs(has6 ? any6.sin6_port : any4.sin_port);
	return fd;
}

/* Stays within SrunPortRange, which is what a site's firewall lets through. */
int listen_for_nodes(uint16_t *port)
{
	const uint16_t *range = slurm_conf.srun_port_range;
	unsigned first = range ? range[0] : 0, count = range ? range[1] - first + 1 : 1;

	for (unsigned i = 0; i < count; i++) {
		*port = first + (getpid() + i) % count;
		int fd = listen_on(port);
		if (fd >= 0)
			return fd;
		if (errno != EADDRINUSE)
			break;
	}
	*port = 0;
	return -1;
}
