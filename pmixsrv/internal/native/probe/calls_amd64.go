package probe

import "golang.org/x/sys/unix"

// calls starts with the old ones that newer processors lack.
var calls = map[int]systemCall{
	unix.SYS_OPEN:     {"open", pathName, 0},
	unix.SYS_CREAT:    {"creat", pathName, 0},
	unix.SYS_STAT:     {"stat", pathName, 0},
	unix.SYS_LSTAT:    {"lstat", pathName, 0},
	unix.SYS_ACCESS:   {"access", pathName, 0},
	unix.SYS_READLINK: {"readlink", pathName, 0},
	unix.SYS_MKDIR:    {"mkdir", pathName, 0},
	unix.SYS_RMDIR:    {"rmdir", pathName, 0},
	unix.SYS_UNLINK:   {"unlink", pathName, 0},
	unix.SYS_RENAME:   {"rename", pathName, 0},
	unix.SYS_LINK:     {"link", pathName, 0},
	unix.SYS_CHMOD:    {"chmod", pathName, 0},
	unix.SYS_CHOWN:    {"chown", pathName, 0},

	unix.SYS_EPOLL_WAIT: {"epoll_wait", noFile, failsOnStop},

	unix.SYS_POLL:   {"poll", noFile, 0},
	unix.SYS_SELECT: {"select", noFile, 0},
	unix.SYS_PAUSE:  {"pause", noFile, 0},
	unix.SYS_FORK:   {"fork", noFile, 0},
	unix.SYS_VFORK:  {"vfork", noFile, 0},
}
