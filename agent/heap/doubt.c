#include "heap/doubt.h"

#include "core/text.h"

static char reason[256];

void doubt_note(const char *format, ...)
{
	va_list args;

	if (*reason)
		return;
	va_start(args, format);
	text_vformat(reason, sizeof(reason), format, args);
	va_end(args);
}

const char *doubt_reason(void)
{
	return *reason ? reason : NULL;
}
