/* The child process that runs libdwarf, and what it and its parent say to each other. For this
 * directory alone. */
#pragma once

#include "elf/file.h"

/* CPU seconds for one step, such as reading a unit. Real ones take less than one. */
#define WORKER_STEP_SECONDS 20

enum message_kind {
	/* From the parent. */
	MESSAGE_LOOK_UP,       /* Addresses. */
	MESSAGE_LOOK_UP_NAMES, /* The same, with no need of the line tables. */
	MESSAGE_FIND_ALL,
	MESSAGE_PATH, /* The reply to MESSAGE_FIND. Empty if there is none. */
	/* From the child. */
	MESSAGE_STRING, /* Defines the next string number, counting from 1. */
	MESSAGE_FRAMES, /* The frames at the next address. */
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
	uint32_t name, qualified, file, declared_in, line, discriminator, declared_at;
};

void message_put(byte_buffer *out, enum message_kind kind, const void *data, size_t size);

/* Empties `out`. False if the other side is gone. */
bool message_send(int socket, byte_buffer *out);

/* Answers until the parent closes the socket. */
void worker_serve(int socket, struct elf_file *file) __attribute__((noreturn));
