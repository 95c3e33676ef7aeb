#include "core/peek.h"

#include <fcntl.h>

#include "core/sys.h"

long peek_open(struct peek *peek)
{
	peek->pipe[0] = peek->pipe[1] = -1;
	return sys(pipe2, peek->pipe, O_CLOEXEC | O_NONBLOCK);
}

void peek_close(struct peek *peek)
{
	sys(close, peek->pipe[0]);
	sys(close, peek->pipe[1]);
	peek->pipe[0] = peek->pipe[1] = -1;
}

bool peek_read(const struct peek *peek, uintptr_t address, void *out, size_t size)
{
	for (size_t done = 0; done < size;) {
		long part = sys(write, peek->pipe[1], address + done,
				size - done < SYS_PAGE ? size - done : SYS_PAGE);

		if (part <= 0 || sys(read, peek->pipe[0], (char *)out + done, part) != part)
			return false;
		done += (size_t)part;
	}
	return true;
}
