/* The memory functions that compilers call on their own. They stay local to the agent, because
 * the service thread must not enter libc, nor the loader to bind a call to it. */
#include <stddef.h>
#include <stdint.h>

#define LOCAL __attribute__((visibility("hidden"), used))

typedef uintptr_t __attribute__((may_alias)) chunk;
/* Small enough that compilers copy it in registers, and not by calling memcpy. */
typedef struct __attribute__((may_alias)) {
	uintptr_t words[4];
} block;

LOCAL void *memmove(void *to, const void *from, size_t size)
{
	char *out = to;
	const char *in = from;

	if ((uintptr_t)out - (uintptr_t)in < size) {
		while (size--)
			out[size] = in[size];
		return to;
	}
	if (((uintptr_t)out | (uintptr_t)in) % sizeof(chunk) == 0 &&
	    (uintptr_t)in - (uintptr_t)out >= sizeof(block)) {
		for (; size >= sizeof(block); size -= sizeof(block)) {
			*(block *)out = *(const block *)in;
			out += sizeof(block);
			in += sizeof(block);
		}
		for (; size >= sizeof(chunk); size -= sizeof(chunk)) {
			*(chunk *)out = *(const chunk *)in;
			out += sizeof(chunk);
			in += sizeof(chunk);
		}
	}
	while (size--)
		*out++ = *in++;
	return to;
}

LOCAL void *memcpy(void *to, const void *from, size_t size) __attribute__((alias("memmove")));

LOCAL void *memset(void *to, int byte, size_t size)
{
	char *out = to;

	if (!byte && (uintptr_t)out % sizeof(chunk) == 0) {
		for (; size >= sizeof(block); size -= sizeof(block), out += sizeof(block)) {
			chunk *words = (chunk *)out;

			words[0] = words[1] = words[2] = words[3] = 0;
		}
		for (; size >= sizeof(chunk); size -= sizeof(chunk), out += sizeof(chunk))
			*(chunk *)out = 0;
	}
	while (size--)
		*out++ = (char)byte;
	return to;
}

LOCAL int memcmp(const void *left, const void *right, size_t size)
{
	const unsigned char *a = left, *b = right;

	for (; size; size--, a++, b++)
		if (*a != *b)
			return *a - *b;
	return 0;
}
