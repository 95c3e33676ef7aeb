/* The child process that runs libdwarf, and what it and its parent say to each other. For this
 * directory alone. */
#pragma once

#include "dwarf/answer.h"
#include "elf/file.h"

/* CPU seconds for one step, such as reading a unit. Real ones take less than one. */
#define WORKER_STEP_SECONDS 20

enum message_kind {
	/* From the parent. */
	MESSAGE_LOOK_UP,       /* Addresses. */
	MESSAGE_LOOK_UP_NAMES, /* The same, with no need of the line tables. */
	MESSAGE_LIST_CALLS,    /* An address, an index among its sharers, and a twin's name. */
	MESSAGE_LIST_SHARERS,  /* An address, and names with NULs. */
	MESSAGE_FIND_ALL,
	MESSAGE_PATH, /* The reply to MESSAGE_FIND. Empty if there is none. */
	/* From the child. */
	MESSAGE_STRING, /* Defines the next string number, counting from 1. */
	MESSAGE_ANSWER, /* An answer_head and frames, for an address or as a part of a list. */
	MESSAGE_NOTICE,
	MESSAGE_FIND, /* A byte of kind, the name and the directory with NULs, and the id. */
	MESSAGE_UNREADABLE,
	MESSAGE_DONE,
};

struct message_header {
	uint32_t kind, size;
};

/* A source_frame, with its strings by number. 0 is none. */
struct sent_frame {
	uint64_t start;
	uint32_t name, qualified, plain, file, declared_in, line, discriminator, declared_at,
		may_share;
};

struct answer {
	const struct answer *next;
	struct answer_head head;
	size_t count;
	struct source_frame frames[];
};

struct debug_info;

/* The parent asks for a list, and waits. Returns the first answer, which lasts as `info` does, or
 * null. A question is sent only once. */
const struct answer *debug_info_ask(struct debug_info *info, enum message_kind kind,
				    struct bytes question);

void message_put(byte_buffer *out, enum message_kind kind, const void *data, size_t size);

/* Empties `out`. False if the other side is gone. */
bool message_send(int socket, byte_buffer *out);

/* Answers until the parent closes the socket. */
void worker_serve(int socket, struct elf_file *file) __attribute__((noreturn));
